"""One small invented shop, and the writers that the layouts share.

Orders fall between 10:00 and 14:00 UTC, so their day is the same from California to Japan.
A source with no way to mark a cancelled order is written from SOLD, any other from LINES.
"""

import csv
import hashlib
import json
import random
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import openpyxl

TAX, SHIPPING = 0.08, 4.5
LAYOUTS = {}


@dataclass(eq=False)
class Customer:
    id: int
    first: str
    last: str
    city: str

    def __post_init__(self):
        self.name = f"{self.first} {self.last}"
        self.login = f"{self.first}_{self.last}".lower()
        self.email = f"{self.login}@example.com"
        self.street = f"{self.id % 97 + 1} Mill Lane"
        self.zip = str(10000 + self.id * 7)
        self.phone = f"555-01{self.id % 100:02}"


@dataclass(eq=False)
class Product:
    id: int
    sku: str
    title: str
    category: str
    price: float


@dataclass(eq=False)
class Order:
    id: int
    user: Customer
    time: datetime
    cancelled: bool
    off: float  # the share taken off each line
    lines: list = field(default_factory=list, repr=False)

    def sum(self, what):
        return round(sum(getattr(x, what) for x in self.lines), 2)

    @property
    def total(self):
        return round(self.sum("net") + self.sum("tax") + SHIPPING, 2)


@dataclass(eq=False)
class Line:
    id: int
    order: Order
    n: int  # its place in the order, from 0
    item: Product
    qty: int
    rating: int

    def __post_init__(self):
        self.user, self.time = self.order.user, self.order.time
        self.cancelled = self.order.cancelled
        self.unix = int(self.time.timestamp())
        self.price = self.item.price
        self.gross = self.price * self.qty
        self.discount = round(self.gross * self.order.off, 2)
        self.net = round(self.gross - self.discount, 2)
        self.tax = round(self.net * TAX, 2)


def _shop():
    rng = random.Random(11)
    firsts = ["Ada", "Bruno", "Cleo", "Dev", "Elif", "Femi", "Greta", "Hugo", "Ines", "Jun"]
    cities = ["Ashby", "Brookfield", "Clayton", "Dunmore"]
    customers = [
        Customer(301 + 7 * i, firsts[i % 10], ["Marsh", "Okoro", "Varga"][i // 10], cities[i % 4])
        for i in range(30)
    ]
    shelves = {
        "Kitchen": {"Enamel Mug": 9.5, "Oak Board": 28, "Tea Towel, Striped": 7.5,
                    "Copper Pan": 119, "Salt Cellar": 14},
        "Garden": {"Hand Trowel": 12.5, "Seed Tin": 6, "Watering Can": 34.5,
                   "Teak Bench": 389, "Twine Ball": 3.5},
        "Study": {"Desk Lamp": 64, "Dot Notebook": 11, 'Brass Ruler 12"': 16.5,
                  "Ink Bottle": 8.5, "Letter Tray": 22},
    }  # fmt: skip
    stock = [(shelf, *pair) for shelf, goods in shelves.items() for pair in goods.items()]
    products = [
        Product(5010 + 13 * i, f"{shelf[:3].upper()}-{101 + i}", title, shelf, float(price))
        for i, (shelf, title, price) in enumerate(stock)
    ]
    orders, lines = [], []
    for i, day in enumerate(sorted(rng.sample(range(365), 80))):
        time = datetime(2024, 2, 3, 10, tzinfo=UTC) + timedelta(day, rng.randrange(4 * 3600))
        order = Order(1001 + i, rng.choice(customers), time, i % 11 == 0, rng.choice([0, 0, 0.1]))
        for n, item in enumerate(rng.sample(products, rng.randint(1, 4))):
            qty, rating = rng.randint(1, 4), rng.choice([1, 2, 3, 4, 4, 5, 5])
            order.lines.append(Line(70001 + len(lines) + n, order, n, item, qty, rating))
        orders.append(order)
        lines += order.lines
    return customers, products, orders, lines


CUSTOMERS, PRODUCTS, ORDERS, LINES = _shop()
SOLD = [x for x in LINES if not x.cancelled]
SOLD_ORDERS = [o for o in ORDERS if not o.cancelled]
LATEST = sorted({(x.user, x.item): x for x in SOLD}.values(), key=lambda x: x.id)  # one a pair


def expect(kept=SOLD, revenue=None, scale=1, **others):
    """What an analyst gets from the lines kept; revenue names the Line attribute to add up."""
    expected = {
        "events": len(kept),
        "users": len({x.user for x in kept}),
        "items": len({x.item for x in kept}),
        "first_day": min(x.time for x in kept).date().isoformat(),
    }
    if revenue:
        expected["revenue"] = round(scale * sum(getattr(x, revenue) for x in kept), 2)
    return expected | others


def span(kept=LATEST, scale=1):
    """The lowest and the highest rating."""
    return scale * min(x.rating for x in kept), scale * max(x.rating for x in kept)


def code(*seed, n=32):
    """A stable hexadecimal id."""
    return hashlib.sha256(repr(seed).encode()).hexdigest()[:n]


def guid(*seed):
    return str(uuid.UUID(code(*seed), version=4))


def blank(n):
    return [""] * n


def f2(amount):
    return f"{amount:.2f}"


def mdy(time):
    """Month first and unpadded: 2/3/2024."""
    return f"{time.month}/{time.day}/{time.year}"


def hour12(time):
    return time.hour % 12 or 12


def write_csv(path, header, rows, sep=",", encoding="utf-8", above=(), below=(), **dialect):
    """Write rows under a header (None for none); above and below are raw lines."""
    names = header.split(sep) if header else None
    assert {len(row) for row in rows} == {len(names or rows[0])}, path.name
    end = dialect.setdefault("lineterminator", "\n")
    with path.open("w", encoding=encoding, newline="") as file:
        file.writelines(line + end for line in above)
        csv.writer(file, delimiter=sep, **dialect).writerows([names, *rows] if names else rows)
        file.writelines(line + end for line in below)
    return path


def write_tsv(path, header, rows, **options):
    """Tab-separated, with nothing quoted."""
    return write_csv(path, header, rows, "\t", quoting=csv.QUOTE_NONE, quotechar=None, **options)


def write_xlsx(path, title, header, rows, above=(), below=()):
    """One sheet under a comma-separated header; above and below are one-cell rows."""
    names = header.split(",")
    assert {len(row) for row in rows} == {len(names)}, path.name
    book = openpyxl.Workbook()
    book.active.title = title
    for row in [*([a] for a in above), names, *rows, *([b] for b in below)]:
        book.active.append([None if cell == "" else cell for cell in row])
    book.save(path)
    return path


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def layout(function):
    LAYOUTS[function.__name__] = function
    return function


def undated(expected):
    """For a file that tells no date."""
    return {key: value for key, value in expected.items() if key != "first_day"}
