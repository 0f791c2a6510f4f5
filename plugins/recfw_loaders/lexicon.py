"""The words that column names are made of, and a name as a row of them."""

import re
from functools import lru_cache
from unicodedata import normalize

UNSPACED = r"[\u3040-\u9fff\uac00-\ud7af]+"  # Chinese, Japanese and Korean names have no spaces
MAX_CHARACTERS = 200  # of a name that are looked at
RECBOLE_TYPE = r":(token|float)(_seq)?$"

# Each standard word with its spellings and synonyms. Those after "/" lose a tie with the others.
# "holder" may be a user and "thing" an item. "extra" is money beside the goods' price, "later"
# marks a time after the event, and "never" one that has nothing to do with it.
_SYNONYMS = """
user: usr customer cust client member buyer shopper reviewer / account person household
    hshd consumer subscriber rater player listener viewer reader student learner patron
    purchaser donor guest kunde kunden cliente klant utilisateur usuario utente
    comprador acheteur kaufer musteri 用户 客户 会员 買家 买家 顧客 ユーザー 고객 клиент клиента
    пользователь пользователя покупатель
visitor: pseudo
device: cookie anonymous anon distinct
holder: author owner profile card cardholder loyalty lylty
    contact recipient patient people actor
email: mail correo
phone: telephone mobile tel
item: product prod article movie book track song game / film anime content video recipe
    course business venue poi hotel restaurant app news episode beer wine joke goods
    merchandise artikel produkt produit producto produto prodotto articulo produk urun
    商品 产品 作品 상품 제품 товар товара
variant: variation listing
artist:
thing: album page url uri place location job ad post show series repo service material model style
    menu dish commodity merchant
sku: asin isbn / upc ean gtin barcode plu артикул
order: ordered invoice / bestellung bestell rechnung rechnungs auftrag auftrags commande
    facture pedido factura ordine orden pesanan siparis 订单 注文 주문 заказ заказа
basket: transaction receipt / trans tran txn trx trn
    bill ticket check booking purchase purchased cart
    bon beleg compra achat transaktions 거래 交易
session: visit
event: action behavior behaviour interaction / feedback activity
id: key uuid guid code ref reference identifier idx index hash sk pk fk token cd codigo
    cod codice код 编码 コード
number: no nr num nbr nummer numero nomor 编号 番号 번호 номер
name: nm nom nombre nome nama 名称 名 название наименование
title: titel titre titulo
description: desc descr details bezeichnung beschreibung designation descripcion descricao libelle
type: kind typ tipo
category: cat / 카테고리 类别 カテゴリ kategorie categorie categoria
brand: / marke marque marca
seller: vendor
country: / pays pais
rating: star rated / bewertung 评分 оценка
score: overall
count: cnt
play: listen played listened
quantity: qty / qnty qte qtd menge anzahl quantite cantidad quantidade quantita aantal
    jumlah adet 数量 수량 количество
unit: each stuck einzel unitaire unitario unidades
price: / preis prix precio preco prezzo prijs harga fiyat 单价 単価 价格 価格 цена
amount: amt / betrag montant importe importo monto bedrag tutar 金额 金額 금액 сумма
sales: sale revenue turnover spend spent sold selling umsatz venda venta vente 販売
total: tot sum gesamt summe totale
value: val valor
net: netto final discounted actual
gross: brutto list original retail regular base msrp mrp
currency: wahrung
dollar: cents pence usd eur gbp euro inr cad aud
discount: disc rabatt remise descuento desconto sconto korting
percent: pct perc percentage
extra: tax vat gst shipping freight postage fee charge commission gebuhr tip gratuity profit margin
    cogs balance
refund: refunded return returned
cancel: cancelled canceled cancellation void voided
status: estado statut stato situacao 状态 状況 статус
timestamp: ts stamp epoch unixtime 日時
date: dat dt datum fecha tanggal tarih 日期 날짜 日 дата
time: uhrzeit zeit heure hora waktu 时间 時間 время
created: create creation placed occurred
review: reviewed watched watch viewed view read click clicked
later: dispatch dispatched
    ship shipped deliver delivered delivery due required updated update modified paid approved
    fulfilled closed completed processed received estimated limit last added stock
never: birth dob signup registration registered join joined release released published publication
    expiry expiration first since founded launch hire
average: avg mean 평균
line: detail
address: adresse
week: semana semaine woche
"""
_PLAIN = """
zone at on when day month year unique parent rate per extended grand payment financial weight
fulfillment state label position full is of flag valid liked bought converted target subtotal cost
"""
# These say nothing about what a column is for.
_NEUTRAL = "the my billing external hashed raw unix utc local ms in sec master ht ttc の"
_OF = {"de", "del", "do", "da", "du", "di"}  # after one of these, a name's head comes first


def _unaccented(text: str) -> str:
    return normalize("NFC", re.sub(r"(?<=[A-Za-z])[\u0300-\u036f]+", "", normalize("NFKD", text)))


_ENTRIES = re.findall(r"(\w+):([^:]*?)(?=\n\w+:|\Z)", _SYNONYMS)
STANDARD = {
    word: head for head, rest in _ENTRIES for word in (head, *rest.replace("/", "").split())
}
STANDARD |= {word: word for word in _PLAIN.split()}
STANDARD |= dict.fromkeys([*_NEUTRAL.split(), *_OF, "la"], "")
RARE = {word for _, rest in _ENTRIES for word in rest.partition("/")[2].split()}
RARE |= {"ttc"}  # with tax
_ABBREVIATIONS = {
    "uid": "user id",
    "iid": "item id",
    "pid": "product id",
    "aid": "content id",
    "tz": "time zone",
}
_PHRASES = {
    "stock code": "sku",
    "stock item": "item",
    "id hash": "id",
    "paid price|price paid|discount price": "net price",
    "paid amount|amount paid": "payment amount",
    "product line": "category",
    "e mail": "email",
    "date time": "timestamp",
    "time stamp": "timestamp",
    "sub total": "subtotal",
    "after discounts?": "net",
    "before discounts?|avant reduction": "gross",
    "(ex|excl|excluding|without) (tax|vat|gst)": "ht",
    "(inc|incl|including|with) (tax|vat|gst)": "ttc",
    "bill to": "",
    "sold to": "",
}


def normalize_name(name: str) -> str:
    """A column name without case, spacing, punctuation or RecBole's type."""
    plain = normalize("NFKC", name).strip().lower().lstrip("#").replace("#", "no")
    return re.sub(rf"{RECBOLE_TYPE}|[\W_]", "", plain)


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """The words of `tran_date`, `CustomerKey` or `unitprice`, in lower case and as written."""
    text = _unaccented(name.strip()[:MAX_CHARACTERS])
    text = (
        re.sub(RECBOLE_TYPE, "", re.sub(r"^#+(?! (de|of) )", "", text))
        .replace("#", " no ")
        .replace("%", " pct ")
    )
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text).lower()
    parts = [
        _ABBREVIATIONS.get(part, part) for part in re.findall(r"[a-z]+|[^\W\d_a-z]+|\d+", text)
    ]
    text = " ".join(word for part in " ".join(parts).split() for word in _split(part))
    for phrase, word in _PHRASES.items():
        text = re.sub(rf"\b(?:{phrase})\b", word, text)
    return tuple(text.split())


def standard_word(word: str) -> str | None:
    """None for an unknown word, and "" for one that says nothing."""
    has_plural = word.endswith("s") and (len(word) > 3 or word == "ids")
    return STANDARD.get(word, STANDARD.get(word[:-1]) if has_plural else None)


def is_plural(word: str) -> bool:
    return word.endswith("s") and word not in STANDARD


def standard_phrase(words: tuple[str, ...]) -> str:
    """The words as standard ones, with the head last, also for `id_cliente`."""
    found = [word if (standard := standard_word(word)) is None else standard for word in words]
    found = [word for word in found if word]
    if len(found) > 1 and found[0] == "number" and (found[1] == "of" or is_plural(words[-1])):
        return f"{found[-1]} count"
    if "of" in found[1:-1] and found[-1] not in ("day", "week"):  # "date of sale"
        at = found.index("of", 1)
        return " ".join(found[at + 1 :] + found[:at])
    is_reversed = bool(_OF & set(words[1:]))
    if len(found) > 1 and (is_reversed or found[0] in ("id", "number", "name")):
        found = found[::-1] if is_reversed else found[1:] + found[:1]
    return " ".join(found)


def _split(word: str) -> list[str]:
    """A run-together name as the fewest known words, or else with a final "id" split off."""
    best: dict[int, list[str]] = {0: []}
    for end in range(1, min(len(word), 40) + 1):
        ways = [
            [*parts, word[start:end]]
            for start, parts in best.items()
            if standard_word(word[start:end]) is not None and _may_follow(parts, word[start:end])
        ]
        if ways:
            best[end] = min(ways, key=len)
    if len(word) not in best and re.fullmatch(UNSPACED, word):
        known = [one for one in STANDARD if re.fullmatch(UNSPACED, one)]
        return re.findall("|".join(sorted(known, key=len, reverse=True)), word) or [word]
    return best.get(len(word)) or ([word[:-2], "id"] if re.fullmatch(".{3,}id", word) else [word])


def _may_follow(parts: list[str], word: str) -> bool:
    """Two letters turn up in any word by chance, as in "carton"."""
    if word in ("at", "on"):
        return not parts or parts[-1].endswith("ed")
    return (
        len(word) > 2
        or not word.isascii()
        or word in ("id", "no", "nr", "ts", "dt", "cd", "nm")
        or not parts
    )
