"""What requests and responses hold, with their limits."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Discriminator, Field, StrictInt, Tag

MAX_BODY_BYTES = 2**20
MAX_K, MAX_EVENTS, MAX_IDS, MAX_CONDITIONS = 1_000, 5_000, 50_000, 20
MAX_LIVE_EVENTS, MAX_CART = 1_000, 100
LIGHT = 100  # entries and events; a request with more is heavy
EARLIEST, LATEST = datetime(1900, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)


def _in_utc(time: datetime) -> datetime:
    """A time that states no zone is in UTC."""
    if not EARLIEST <= (time := time.replace(tzinfo=time.tzinfo or UTC)) <= LATEST:
        raise ValueError(f"the year must be from {EARLIEST.year} to {LATEST.year}")
    return time.astimezone(UTC)


Text = Annotated[str, Field(max_length=1_000)]
Id = Text | Annotated[StrictInt, Field(gt=-(2**127), lt=2**127)]
Ids = Annotated[list[Id], Field(max_length=MAX_IDS)]
Number = Annotated[float, Field(ge=-1e12, le=1e12)]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Person(Message):
    user: Id | None = None
    visitor: Id | None = Field(None, description="The id before signing in, such as a cookie's")


class Event(Message):
    item: Id
    rating: Number | None = None
    timestamp: Annotated[datetime, AfterValidator(_in_utc)] | None = None
    event: Text | None = None


class LiveEvent(Person, Event):
    id: Id | None = Field(None, description="An event that is sent again with its id counts once")
    quantity: Number | None = None
    price: Number | None = None
    order: Id | None = None

    def as_dict(self) -> dict[str, Any]:
        texts = {"id": self.id, "order": self.order}
        return vars(self) | {
            name: None if one in (None, "") else str(one) for name, one in texts.items()
        }


class Events(Message):
    events: list[LiveEvent] = Field(max_length=MAX_LIVE_EVENTS)


# Told apart by their shape, so that an error names the field of the one that was meant.
History = Annotated[
    list[
        Annotated[
            Annotated[Id, Tag("id")] | Annotated[Event, Tag("event")],
            Discriminator(lambda given: "event" if isinstance(given, dict | Event) else "id"),
        ]
    ],
    Field(max_length=MAX_EVENTS, description="Item ids or events, oldest first"),
]


class Listing(Person):
    k: int = Field(10, ge=1, le=MAX_K)
    offset: int = Field(0, ge=0, le=MAX_K)
    allow: Ids | None = None
    deny: Ids | None = None
    where: Text | Annotated[list[Text], Field(max_length=MAX_CONDITIONS)] = []
    cap: dict[Text, Annotated[int, Field(ge=1, le=MAX_K)]] = Field({}, max_length=MAX_CONDITIONS)
    diversity: float = Field(0, ge=0, le=1)

    @property
    def is_heavy(self) -> bool:
        return self.k + self.offset > LIGHT

    def keywords(self) -> dict[str, Any]:
        """What was given, for the model's method."""
        return self.model_dump(include=self.model_fields_set - {"user", "visitor", "item"})


class Recommend(Listing):
    """With neither a user nor a history, the list is the fallback."""

    history: History | None = None
    recent: History | None = None
    repeats: bool | None = None
    reasons: bool = False

    @property
    def is_heavy(self) -> bool:
        return super().is_heavy or len(self.history or ()) + len(self.recent or ()) > LIGHT


class Similar(Listing):
    item: Id | Annotated[list[Id], Field(min_length=1, max_length=MAX_CART)]
    together: bool = False

    @property
    def is_heavy(self) -> bool:
        return super().is_heavy or (isinstance(self.item, list) and len(self.item) > LIGHT / 10)


class Audience(Message):
    item: Id
    k: int = Field(10, ge=1, le=MAX_K)


class Entry(BaseModel):
    item: str
    rank: int
    score: float
    source: Literal["model", "fallback", "pin", "explore"]
    title: str | None = None
    because: str | None = None
    reason: str | None = None


class Tagged(BaseModel):
    request_id: str
    model: str
    model_version: str


class Items(Tagged):
    items: list[Entry]


class Member(BaseModel):
    user: str
    rank: int
    score: float


class Users(Tagged):
    users: list[Member]


class Receipt(BaseModel):
    accepted: int = Field(description="The events that were new")


class Problem(BaseModel):
    detail: str
