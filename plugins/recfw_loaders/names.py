"""What a column's name says about its role. The contents then confirm or overrule it."""

import re
from collections.abc import Mapping
from functools import lru_cache

from recfw_loaders.lexicon import RARE, normalize_name, standard_phrase, standard_word, words_of

USABLE = 50  # a name with a lower score is only ever offered, or warned about
CLEAR = 60  # a name from this score up needs no support from the contents
SURE = 70  # from here up, it is the role's own name or an id, rather than a title or a "product"
EXACT = 80  # and from here up it can hardly mean anything else
MAX_NAME_LENGTH = 60
_ID = "(id|number)"
_OWN = "(order|basket|event|review|rating|sales|play|session|item|line)"
_TIME = r"\b(timestamp|date|time|day|week|at|on|when)\b"
_LINE = "(line|(order |line )?item|sku|extended)"
_MONEY = "(sales|amount|total|subtotal|value|dollar|price)"
_NOT_A_SALE = r"extra|later|refund|cancel|discount|never|user|compare|lifetime|\bm(in|ax)\b"

# For each role, patterns for a name in standard words. The first that fits gives the score.
RULES: dict[str, dict[str, int]] = {
    "user": {
        "^(unique user|user unique) id$": 90,
        f"^(user )+{_ID}$": 80,
        f"^(user )?visitor {_ID}$": 75,
        f"(never|later|seller|staff|admin|extra|payment|by) .*user {_ID}$": 30,
        f"(user|visitor) {_ID}$": 72,
        f"^holder holder {_ID}$": 62,  # a loyalty card
        "^(user |holder |order |basket )?email( address| id)?$": 70,
        "^(user|visitor)$": 65,
        "^(user )+(full )?name$": 58,
        "^(user )?device id$": 55,
        r"^(user )?phone( number)?$|^user name \w+$": 50,
        "status$": 0,
        f"(holder|user)( {_ID}| name)?$|\\bemail\\b|^full name$": 40,
        "^name$": 30,
    },
    "visitor": {f"visitor {_ID}$": 80, "^(user )?device id$": 70},
    "item": {
        f"^(order|basket|line|order line) item( {_ID})?$": 20,
        f"^(item |variant )?(item {_ID}|sku( {_ID})?)$": 80,
        f"(^|item ){_ID} item$|sku( {_ID}| 1[03])?$": 76,
        f"variant {_ID}$": 74,
        f"item {_ID}( gross)?$": 72,
        "^item( basket| thing)?$|^thing item$": 65,
        "(^|line |thing )item (name|title)$": 58,
        "^title$": 56,
        f"^artist {_ID}$|item (name|title|description)$": 55,
        "^artist( name)?$": 53,
        f"(thing|variant|category|brand|^event)( {_ID}| name| title)?$": 40,
        "^(name|description)$|item$": 40,
    },
    "title": {
        "^title$": 80,
        "(^|line )item (name|title)$": 75,
        "^item$": 65,
        "item (name|title|description)$": 62,
        "^description$": 55,
    },
    "order": {
        f"^(sales )?order( {_ID})?$": 80,
        f"order {_ID}$": 70,
        f"^(basket|sales) {_ID}$": 65,
        f"^order name$|^basket$|basket {_ID}$": 55,
    },
    "session": {f"^(user )?session( {_ID})?$": 80, "session id$": 70},
    "timestamp": {
        "never|zone|duration|elapsed|spent|sales time|day of|dow": 0,
        f"(later|refund|cancel|user).*{_TIME}|{_TIME}.*(later|refund|cancel)": 50,
        f"payment.*{_TIME}": 52,
        "^timestamp$": 90,
        f"^({_OWN} )+(created )?{_TIME}$|^(data|{_TIME}) (of )?{_OWN}$": 80,
        f"^(order )?created( {_TIME})?$|^{_TIME} created$": 79,
        "^(date|data)( id)?$": 70,
        "^(time|when|day|week)( number| id)?$": 60,
        _TIME: 55,
    },
    "event": {
        "^event( type| name)?$": 80,
        "^(basket |line |order |sales )?type$|event (type|name)$": 45,
    },
    "rating": {
        "average|count|number|total": 0,
        "^(user |review |rating )?rating( value| score)?$": 80,
        "^(review )?score$": 70,
        "rating$|^rate$": 55,
    },
    "weight": {"^weight$": 80, "^(count|play( count)?)$": 70, "^event count$": 50},
    "quantity": {
        r"later|refund|cancel|\b(per|on|hand|available|reorder)\b": 0,
        "^total (order )?quantity$": 75,
        "^((item|order|line|sales|basket|net|total) )*quantity( order| sales| basket)?$": 80,
        "^(total |net )?unit( sales| order)?$|^sales unit$": 70,
        "quantity": 55,
        "^(item|unit) count$|^total item$": 52,
        " count$": 40,
    },
    "price": {
        f"{_NOT_A_SALE}|total|extended|line price|price (rate|percent)": 0,
        "^(net|sales)( unit| item)? price( dollar| per unit| per item)?$": 86,
        "^(line )?(unit|item)( basket)? price( dollar)?$|^price (per )?(unit|item)$": 85,
        "^price$": 75,
        "gross.* price$": 52,
        "^price (dollar|basket)$|(average|basket|unit|item) price$|^unit (amount|value|sales)$": 60,
        "(^| )price( |$)": 51,
        "^(unit|item) cost$|^cost per unit$|^rate$": 40,
    },
    "amount": {
        f"{_NOT_A_SALE}|unit|average|percent": 0,
        f"^(line |item |sku )?(net( {_MONEY})+|({_MONEY} )+net)$": 85,
        f"^{_LINE} (net )?({_MONEY} )?(sales|amount|total|subtotal)$|^(line|extended) price$": 80,
        f"^(order|grand|basket) total( {_MONEY})?$|^order( {_MONEY})+$|^total order {_MONEY}$": 62,
        f"^(total )?gross( {_MONEY})*( sales| amount| total| value)$": 66,
        "^(event )?value$": 50,
        "^price( dollar)?$|^dollar$|^sales price$": 0,
        f"^(line |item |sku )?({_MONEY} )+gross$": 66,
        "^total$": 69,
        "^(net|gross)$": 58,
        f"^((basket|total) )*{_MONEY}( {_MONEY}| basket)*$": 72,
        "^(total|order) cost$|^payment (amount|value)$|^basket$": 55,
        "(amount|sales)$|^amount (?!.*(id|number)$)": 45,
    },
    "discount": {
        r"discount.* (id|name|type|status|description)$|extra|refund": 0,
        r"\bdiscount\b": 70,
    },
    "refund": {"extra|quantity|unit|id$": 0, f"^(order |{_MONEY} )*refund( .*{_MONEY})?$": 70},
    "status": {
        "^((order|basket|payment|financial|line|item|sales|fulfillment|later|extra|refund) )*"
        "(status|state)$": 70,
        f"^(is |order )?(cancel|refund)( flag| {_TIME})?$": 65,
        r"\bstatus\b|^is later$": 40,
    },
    "category": {
        "^(item )?category( name)?$": 80,
        "^(item )?category id$": 60,
    },
    "brand": {"^(item )?brand( name)?$": 80, "^brand id$": 60},
    "seller": {"^seller( name)?$": 80, "^seller id$": 60},
    "country": {"^(user )?country$": 80},
    "timezone": {"^time zone$": 70},
    "position": {"^position$": 70},
    # The rest are only checked or warned about.
    "money": {
        rf"\b(id|number|name|type|status|rate|percent|count|quantity|weight|play)$|{_TIME}": 0,
        rf"\b({_MONEY}|extra|cost|discount|refund)\b": 40,
    },
    "currency": {"^currency( id)?$": 40},
}
_ATTRIBUTES = (
    r"\b(city|state|region|country|zip|postal|plz|ort|\w*add?ress\w*|territory|gender|sex|age"
    "|store|branch|channel|method|mode|segment|payment|server|table|employee|staff|cashier|agent"
    r"|row|year|month|hour|weekday|duration|note|comment|text)s?\b"
)
_CONTAINERS = {
    "item",
    "order",
    "basket",
    "event",
    "line",
    "review",
    "data",
    "properties",
    "ecommerce",
}


@lru_cache(maxsize=4096)
def name_scores(name: str) -> Mapping[str, int]:
    """The score of each role that a name suggests."""
    scores = _scores(words_of(name))
    # A nested field mostly speaks for itself, as in `line_items.sku`, unless it is about something
    # else, as in `device.category`.
    *parents, leaf = re.split(r"[./]", name.rstrip("."))
    if parents and words_of(leaf):
        parent = standard_phrase(words_of(parents[-1])).rpartition(" ")[2]
        for role, score in _scores(words_of(leaf)).items():
            is_own = parent in _CONTAINERS or role == parent == "user"
            # The lines' own price beats an order's, and otherwise the outer field wins.
            own_score = (
                score + (1 if parent == "item" else -1) if is_own else min(score, USABLE - 1)
            )
            scores[role] = max(scores.get(role, 0), own_score)
    plain = normalize_name(name)
    if plain in ("user", "item"):
        scores[plain] = SURE + 1  # above an address, and below an id
    return scores


def phrase_of(name: str) -> str:
    """A name in standard words."""
    return standard_phrase(words_of(name))


def is_known_name(name: str) -> bool:
    """Whether a cell is surely a column's name, being made of known words alone."""
    if len(name) > MAX_NAME_LENGTH or None in map(standard_word, words_of(name)):
        return False
    return max(name_scores(name).values(), default=0) >= USABLE


def is_attribute_name(name: str) -> bool:
    """Whether a column describes a place, a person or the like, and so is no user or item."""
    return bool(re.search(_ATTRIBUTES, " ".join(words_of(name))))


def _scores(words: tuple[str, ...]) -> dict[str, int]:
    phrase, penalty = standard_phrase(words), 2 * any(word in RARE for word in words)
    found = {
        role: next((score for pattern, score in rules.items() if re.search(pattern, phrase)), 0)
        for role, rules in RULES.items()
    }
    # The penalty settles ties, and never takes a name below a threshold.
    return {
        role: score if score in (USABLE, USABLE + 1, CLEAR) else score - penalty
        for role, score in found.items()
        if score
    }
