"""What requests and responses hold, with their limits."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictInt

MAX_BODY_BYTES = 2**20
MAX_K, MAX_EVENTS, MAX_IDS, MAX_CONDITIONS = 1_000, 5_000, 50_000, 20

Text = Annotated[str, Field(max_length=1_000)]
Id = Text | StrictInt
Ids = Annotated[list[Id], Field(max_length=MAX_IDS)]
Number = Annotated[float, Field(ge=-1e12, le=1e12)]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Event(Message):
    item: Id
    rating: Number | None = None
    timestamp: datetime | None = None
    event: Text | None = None

    def as_dict(self) -> dict[str, Any]:
        """A time that states no zone is in UTC."""
        time = self.timestamp
        return self.model_dump() | {"timestamp": time and time.replace(tzinfo=time.tzinfo or UTC)}


class Listing(Message):
    k: int = Field(10, ge=1, le=MAX_K)
    allow: Ids | None = None
    deny: Ids | None = None
    where: Text | Annotated[list[Text], Field(max_length=MAX_CONDITIONS)] = Field(
        [], examples=[["stock>0"]]
    )
    cap: dict[Text, Annotated[int, Field(ge=1, le=MAX_K)]] = Field({}, max_length=MAX_CONDITIONS)
    diversity: float = Field(0, ge=0, le=1)

    def keywords(self, items: str | None) -> dict[str, Any]:
        """What was given, for the model's method. The file of `items` is read only if needed."""
        given = self.model_fields_set - {"user", "history", "item"}
        today = {"items": items} if self.where or self.cap else {}
        return {name: getattr(self, name) for name in given} | today


class Recommend(Listing):
    """With neither a user nor a history, the list is the fallback."""

    user: Id | None = None
    history: list[Id | Event] | None = Field(
        None, max_length=MAX_EVENTS, description="Oldest first"
    )
    reasons: bool = False


class Similar(Listing):
    item: Id
    together: bool = False


class Audience(Message):
    item: Id
    k: int = Field(10, ge=1, le=MAX_K)


class Entry(BaseModel):
    item: str
    rank: int
    score: float
    source: Literal["model", "fallback"]
    title: str | None = None
    because: str | None = None
    reason: str | None = None


class Items(BaseModel):
    items: list[Entry]


class Member(BaseModel):
    user: str
    rank: int
    score: float


class Users(BaseModel):
    users: list[Member]


class Problem(BaseModel):
    detail: str
