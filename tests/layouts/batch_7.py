"""Sixteen real layouts with invented rows: each takes a folder and returns (path, expected)."""

import csv
import json
from datetime import timedelta

from layouts.truth import (
    CUSTOMERS,
    LATEST,
    LINES,
    ORDERS,
    PRODUCTS,
    SHIPPING,
    SOLD,
    SOLD_ORDERS,
    blank,
    code,
    expect,
    f2,
    hour12,
    layout,
    mdy,
    span,
    undated,
    write_csv,
    write_jsonl,
)


@layout
def shipstation(folder):
    """ShipStation, order line items export (Amount columns are the order's). From memory."""
    header = "Order - Number,Order - Status,Date - Order Date,Date - Paid Date,Date - Shipped Date,Market - Store Name,Market - Markeplace Name,Customer Email,Bill To - Name,Ship To - Name,Ship To - Address 1,Ship To - City,Ship To - State,Ship To - Postal Code,Ship To - Country,Item - SKU,Item - Name,Item - Options,Item - Qty,Item - Price,Item - Weight,Amount - Order Subtotal,Amount - Order Shipping,Amount - Order Tax,Amount - Order Total,Amount - Paid by Customer,Amount - Shipping Cost,Carrier - Service Selected"
    rows = []
    for x in reversed(LINES):
        o, u, gone = x.order, x.user, x.cancelled
        made, sent = (f"{mdy(t)} {hour12(t)}:{t:%M:%S %p}" for t in (x.time, x.time + timedelta(1)))
        status = "cancelled" if gone else "awaiting_shipment" if o.id > 1078 else "shipped"
        tax = round(0.08 * o.sum("gross"), 2)
        rows.append([
            o.id, status, made, made, sent * (status == "shipped"), "Mill Lane", "Manual Orders",
            u.email, u.name, u.name, u.street, u.city, "OH", u.zip, "US", x.item.sku, x.item.title,
            "", x.qty, f2(x.price), 8 + x.item.id % 9, f2(o.sum("gross")), f2(SHIPPING), f2(tax),
            *[f2(o.sum("gross") + tax + SHIPPING)] * 2, "3.95", "USPS Ground Advantage",
        ])  # fmt: skip
    path = folder / f"{code('export', n=12)}.csv"
    write_csv(path, header, rows, quoting=csv.QUOTE_ALL, lineterminator="\r\n")
    return path, expect(revenue="gross")


@layout
def base_japan(folder):
    """BASE, the Japanese shop builder, orders download (Shift JIS; names are split). Confirmed."""
    header = "注文ID,注文日時,氏(請求先),名(請求先),郵便番号(請求先),都道府県(請求先),住所(請求先),住所2(請求先),電話番号(請求先),メールアドレス(請求先),氏(配送先),名(配送先),郵便番号(配送先),都道府県(配送先),住所(配送先),住所2(配送先),電話番号(配送先),備考,商品名,バリエーション,価格,税率,数量,合計金額,送料,支払い方法,代引き手数料,発送状況,商品ID,種類ID,購入元,配送日,配送時間帯,注文メモ,調整金額"
    rows = []
    for x in reversed(LINES):
        o, u = x.order, x.user
        who = [
            u.last,
            u.first,
            f"{u.id}-0012",
            "長野県",
            f"青葉町{u.id % 9 + 1}-2",
            "",
            f"0900000{u.id:04}",
        ]
        rows.append([
            code(o.id, n=16).upper(), f"{x.time:%Y-%m-%d %H:%M:%S}", *who, u.email, *who, "",
            x.item.title, "", round(100 * x.price), "10%", x.qty, round(100 * x.gross),
            450 * (x.n == 0), "クレジットカード", 0,
            "キャンセル" if x.cancelled else "未発送" if o.id > 1078 else "発送済み",
            81000000 + x.item.id, *blank(5), 0,
        ])  # fmt: skip
    path = folder / "milllane-20250228091502.csv"
    write_csv(path, header, rows, encoding="cp932", lineterminator="\r\n")
    return path, expect(revenue="gross", scale=100)


@layout
def meesho(folder):
    """Meesho Supplier Panel, orders (no customer; each order has one product). Confirmed."""
    header = "Reason for Credit Entry,Sub Order No,Catalog ID,Order Date,Order source,Customer State,Product Name,SKU,Size,Quantity,Supplier Listed Price (Incl. GST + Commission),Supplier Discounted Price (Incl GST and Commision),Packet Id"
    rows = [[
        "CANCELLED" if x.cancelled else "SHIPPED" if x.order.id > 1076 else "DELIVERED",
        f"{14 * 10**16 + x.id * 7368787}_1", 91000000 + PRODUCTS.index(x.item) // 5,
        f"{x.time:%Y-%m-%d}", "", ["Kerala", "Bihar", "Assam", "Punjab"][x.user.id % 4],
        x.item.title, x.item.sku, "Free Size", x.qty, 20 * x.price,
        round(20 * x.price * (1 - x.order.off), 1), "",
    ] for x in LINES]  # fmt: skip
    path = folder / "Orders_2024-02-01_2025-02-28_2025-02-28_09_15-09_20_1204455.csv"
    write_csv(path, header, rows, quoting=csv.QUOTE_ALL)
    return path, expect(revenue="net", scale=20, users=len(SOLD))


@layout
def chargebee(folder):
    """Chargebee, invoices export (a row an invoice; names no item). From memory."""
    header = "Invoice Number,Invoice Date,Customer Id,Subscription Id,Status,Amount,Recurring,First Invoice,Currency,Customer First Name,Customer Last Name,Customer Email,Customer Company,Tax Total,Payments,Credits Applied,Adjustments,Write Off Amount,Refunded Amount,Amount Due,Due Date,Paid On,Voided At,Net Term Days,PO Number,Customer Billing City,Customer Billing Country"
    rows, seen = [], set()
    for o in ORDERS:
        u, time, amount = o.user, f"{o.time:%d-%b-%Y %H:%M}", o.sum("net")
        status = "Voided" if o.cancelled else "Payment Due" if o.id > 1078 else "Paid"
        rows.append([
            o.id, time, f"Az{code(u.id, n=14)}", f"16{code('plan', u.id, n=14)}", status, f2(amount),
            "true", str(u not in seen).lower(), "USD", u.first, u.last, u.email, "", "0.00",
            f2(amount * (status == "Paid")), *["0.00"] * 4, f2(amount * (status == "Payment Due")),
            time, time * (status == "Paid"), time * o.cancelled, 0, "", u.city, "US",
        ])  # fmt: skip
        seen.add(u)
    path = write_csv(folder / "Invoices.csv", header, rows)
    return path, expect(revenue="net", events=len(SOLD_ORDERS), items=0)


@layout
def trakt(folder):
    """Trakt, the watched history of films (one person's; id numbers the watch). Confirmed."""
    records = [{
        "id": 9400000000 + x.id * 131,
        "watched_at": f"{x.time + timedelta(hours=2 * x.n):%Y-%m-%dT%H:%M:%S}.000Z",
        "action": ["scrobble", "watch", "scrobble", "checkin"][x.id % 4], "type": "movie",
        "movie": {"title": x.item.title, "year": 1980 + x.item.id % 40, "ids": {
            "trakt": x.item.id, "slug": f"{x.item.title.split()[0].lower()}-{1980 + x.item.id % 40}",
            "imdb": f"tt{9900000 + x.item.id}", "tmdb": 3 * x.item.id}},
    } for x in reversed(SOLD)]  # fmt: skip
    path = folder / "watched-history.json"
    path.write_text(json.dumps(records, indent=2))
    return path, expect(users=1)


@layout
def universal_analytics(folder):
    """Universal Analytics' BigQuery sessions as JSON (products lie inside hits). From memory.

    Money is in millionths, which the file does not say, so no revenue is expected.
    """

    def hit(number, path, action, lines):
        products = [{
            "productSKU": x.item.sku, "v2ProductName": x.item.title,
            "v2ProductCategory": x.item.category, "productVariant": "(not set)",
            "productBrand": "(not set)", "productPrice": str(round(1e6 * x.price)),
        } | ({"productQuantity": str(x.qty), "productRevenue": str(round(1e6 * x.gross))}
             if action == "6" else {}) for x in lines]  # fmt: skip
        return {
            "hitNumber": str(number), "time": str(45000 * (number - 1)), "isInteraction": True,
            "page": {"pagePath": path, "hostname": "shop.example"}, "product": products,
            "eCommerceAction": {"action_type": action, "step": "1"}, "type": "PAGE",
        }  # fmt: skip

    records, visits = [], {}
    for o in ORDERS:
        visits[o.user] = visits.get(o.user, 0) + 1
        hits = [hit(1, "/home", "0", [])]
        hits += [hit(2 + x.n, f"/shop/{x.item.sku.lower()}", "2", [x]) for x in o.lines]
        totals, start = {"visits": "1"}, str(o.lines[0].unix)
        if not o.cancelled:
            money = {"transactionRevenue": str(round(1e6 * o.sum("gross")))}
            hits.append(hit(len(hits) + 1, "/ordercompleted.html", "6", o.lines))
            hits[-1]["transaction"] = {"transactionId": f"ORD{o.id}", "currencyCode": "USD"} | money
            totals |= {"transactions": "1"} | money
        records.append({
            "visitNumber": str(visits[o.user]), "visitId": start, "visitStartTime": start,
            "date": f"{o.time:%Y%m%d}",
            "totals": totals | {"hits": str(len(hits)), "pageviews": str(len(hits))},
            "trafficSource": {"source": "(direct)", "medium": "(none)"},
            "device": {"browser": "Chrome", "deviceCategory": "desktop", "isMobile": False},
            "geoNetwork": {"country": "United States", "city": o.user.city},
            "customDimensions": [], "hits": hits,
            "fullVisitorId": f"{int(code(o.user.id, n=15), 16):019}", "channelGrouping": "Direct",
            "socialEngagementType": "Not Socially Engaged",
        })  # fmt: skip
    return write_jsonl(folder / "ga_sessions.json", records), expect(LINES + SOLD)


@layout
def ponpare(folder):
    """Coupon Purchase Prediction, on Kaggle (joined; the price is the coupon's). Partly confirmed."""
    genre = {"Kitchen": "グルメ", "Garden": "レジャー", "Study": "レッスン"}
    rows = [[
        x.qty, f"{x.time + timedelta(minutes=x.n):%Y-%m-%d %H:%M:%S}", ["兵庫", "横浜"][x.user.id % 2],
        code("buy", x.id), code(x.user.id), code(x.item.id),
    ] for x in sorted(SOLD, key=lambda x: code(x.user.id))]  # fmt: skip
    header = "ITEM_COUNT,I_DATE,SMALL_AREA_NAME,PURCHASEID_hash,USER_ID_hash,COUPON_ID_hash"
    write_csv(folder / "coupon_detail_train.csv", header, rows)
    rows = [[
        *[genre[p.category]] * 2, 50, round(200 * p.price), round(100 * p.price),
        "2024-01-20 12:00:00", "2025-02-20 12:00:00", 397, "2025-02-21", "2025-05-31", 99,
        *[1 if p.id % 4 else "NA"] * 9, "関東", "東京都", "恵比寿・目黒・品川", code(p.id),
    ] for p in PRODUCTS]  # fmt: skip
    header = "CAPSULE_TEXT,GENRE_NAME,PRICE_RATE,CATALOG_PRICE,DISCOUNT_PRICE,DISPFROM,DISPEND,DISPPERIOD,VALIDFROM,VALIDEND,VALIDPERIOD,USABLE_DATE_MON,USABLE_DATE_TUE,USABLE_DATE_WED,USABLE_DATE_THU,USABLE_DATE_FRI,USABLE_DATE_SAT,USABLE_DATE_SUN,USABLE_DATE_HOLIDAY,USABLE_DATE_BEFORE_HOLIDAY,large_area_name,ken_name,small_area_name,COUPON_ID_hash"
    write_csv(folder / "coupon_list_train.csv", header, rows)
    rows = [[
        f"2023-{1 + u.id % 12:02}-{1 + u.id % 28:02} 14:{u.id % 60:02}:05", "fm"[u.id % 2],
        20 + u.id % 45, "NA", ["", "東京都", "愛知県"][u.id % 3], code(u.id),
    ] for u in CUSTOMERS]  # fmt: skip
    header = "REG_DATE,SEX_ID,AGE,WITHDRAW_DATE,PREF_NAME,USER_ID_hash"
    write_csv(folder / "user_list.csv", header, rows)
    return folder, expect(revenue="gross", scale=100)


@layout
def epinions(folder):
    """Epinions, Massa's ratings (no header; user, item and rating, a space apart). From memory."""
    rows = sorted(
        [1 + CUSTOMERS.index(x.user), 100 + PRODUCTS.index(x.item), x.rating] for x in LATEST
    )
    path = write_csv(folder / "ratings_data.txt", None, rows, " ")
    return path, undated(expect(LATEST, ratings=span()))


@layout
def istanbul_malls(folder):
    """Customer Shopping Dataset, Istanbul (a category is the item; price is the line's). Confirmed."""
    header = "invoice_no,customer_id,gender,age,category,quantity,price,payment_method,invoice_date,shopping_mall"
    shelves = {"Clothing": 280.06, "Shoes": 540.13, "Books": 17.17, "Cosmetics": 44.21,
               "Food & Beverage": 6.31, "Toys": 31.48, "Technology": 990, "Souvenir": 12.59}  # fmt: skip
    rows = []
    for x in sorted(SOLD, key=lambda x: code(x.id)):
        t, (shelf, price) = x.time, list(shelves.items())[x.item.id % 8]
        rows.append([
            f"I{100000 + x.id * 7919 % 899981}", f"C{100000 + x.id * 4513 % 899981}",
            ["Female", "Male"][x.user.id % 2], 18 + x.id * 7 % 52, shelf, x.qty,
            f"{round(price * x.qty, 2):g}", ["Cash", "Credit Card", "Debit Card"][x.id % 3],
            f"{t:%d/%m/%Y}" if t.day > 12 else f"{t.day}/{t.month}/{t.year}", f"{x.user.city} AVM",
        ])  # fmt: skip
    path = write_csv(folder / "customer_shopping_data.csv", header, rows, lineterminator="\r\n")
    revenue = round(sum(float(row[6]) for row in rows), 2)
    return path, expect(users=len(rows), items=8) | {"revenue": revenue}


@layout
def retail_baskets(folder):
    """Retail Transactions Dataset, on Kaggle (a basket is a Python list in a cell). Confirmed."""
    header = "Transaction_ID,Date,Customer_Name,Product,Total_Items,Total_Cost,Payment_Method,City,Store_Type,Discount_Applied,Customer_Category,Season,Promotion"
    rows = [[
        10**9 + n, f"{o.time:%Y-%m-%d %H:%M:%S}", o.user.name, str([x.item.title for x in o.lines]),
        o.sum("qty"), o.sum("net"), ["Cash", "Mobile Payment", "Debit Card"][o.id % 3], o.user.city,
        ["Pharmacy", "Supermarket", "Warehouse Club"][n % 3], bool(o.off),
        ["Student", "Retiree", "Professional"][o.user.id % 3],
        ["Winter", "Spring", "Summer", "Fall"][o.time.month % 12 // 3],
        "Discount on Selected Items" if o.off else "None",
    ] for n, o in enumerate(sorted(SOLD_ORDERS, key=lambda o: code(o.id)))]  # fmt: skip
    path = write_csv(folder / "Retail_Transactions_Dataset.csv", header, rows)
    return path, expect(revenue="net")


@layout
def india_sale_report(folder):
    """E-Commerce Sales Dataset, on Kaggle (each order is a user; Amount is the line's). Confirmed."""
    header = "index,Order ID,Date,Status,Fulfilment,Sales Channel ,ship-service-level,Style,SKU,Category,Size,ASIN,Courier Status,Qty,currency,Amount,ship-city,ship-state,ship-postal-code,ship-country,promotion-ids,B2B,fulfilled-by,Unnamed: 22"
    rows = []
    for n, x in enumerate(reversed(LINES)):
        o, p, gone, own = x.order, x.item, x.cancelled, x.order.id % 3 == 0
        size, priced = ["S", "M", "XL"][p.id % 3], not gone or x.id % 2
        rows.append([
            n, f"40{o.id % 9}-{o.id * 7919 % 10**7:07}-{o.id * 4513:07}", f"{x.time:%m-%d-%y}",
            "Cancelled" if gone else "Shipped - Delivered to Buyer" if own else "Shipped",
            "Merchant" if own else "Amazon", "Amazon.in", "Standard" if own else "Expedited",
            f"JNE{p.id}", f"JNE{p.id}-KR-{size}", p.category, size, f"B09{code(p.id, n=7).upper()}",
            ("" if own else "Cancelled") if gone else "Shipped", 0 if gone else x.qty,
            "INR" if priced else "", 40 * x.gross if priced else "", x.user.city.upper(), "KERALA",
            f"{680000 + x.user.id}.0", "IN", "IN Core Free Shipping" * bool(o.off), False,
            "Easy Ship" * own, "" if n < 60 else False,
        ])  # fmt: skip
    path = write_csv(folder / "Amazon Sale Report.csv", header, rows)
    return path, expect(revenue="gross", scale=40, users=len(SOLD_ORDERS))


@layout
def retail_sales_sql(folder):
    """The Retail Sales Analysis SQL tutorial's table (a category is the item). From memory."""
    header = "transactions_id,sale_date,sale_time,customer_id,gender,age,category,quantiy,price_per_unit,cogs,total_sale"
    shelf = {"Kitchen": "Beauty", "Garden": "Clothing", "Study": "Electronics"}
    rows = [[
        x.id - 70000, f"{x.time:%Y-%m-%d}", f"{x.time + timedelta(minutes=7 * x.n):%H:%M}:00",
        1 + CUSTOMERS.index(x.user), ["Male", "Female"][x.user.id % 2],
        "" if x.id % 61 == 0 else 18 + x.user.id % 46, shelf[x.item.category], x.qty,
        round(2 * x.price), f"{x.price * (0.5 + x.id % 7 / 10):g}", round(2 * x.gross),
    ] for x in sorted(SOLD, key=lambda x: code(x.id))]  # fmt: skip
    path = folder / "SQL - Retail Sales Analysis_utf .csv"
    write_csv(path, header, rows, encoding="utf-8-sig", lineterminator="\r\n")
    return path, expect(revenue="gross", scale=2, items=3)


@layout
def modcloth(folder):
    """ModCloth ratings of Wan et al., Marketing Bias (the item comes first). Confirmed."""
    header = (
        "item_id,user_id,rating,timestamp,size,fit,user_attr,model_attr,category,brand,year,split"
    )
    rows = [[
        x.item.id, x.user.login, x.rating,
        f"{x.time:%Y-%m-%d %H:%M:%S}{f'.{x.id % 900 + 100}000' * (x.order.id > 1050)}+00:00",
        "" if x.id % 5 == 0 else float(x.user.id % 8),
        ["Just right", "", "Slightly small", "Slightly large"][x.id % 4],
        ["Small", "Large", ""][x.user.id % 3], ["Small", "Small&Large"][x.item.id % 2],
        x.item.category, "Larkspur" * (x.item.id % 3 == 0), 2019 + x.item.id % 5,
        [0, 0, 0, 0, 1, 2][x.id % 6],
    ] for x in sorted(LATEST, key=lambda x: x.item.id)]  # fmt: skip
    return write_csv(folder / "df_modcloth.csv", header, rows), expect(LATEST, ratings=span())


@layout
def sparkify(folder):
    """Sparkify, Udacity's music event log (only the NextSong pages name a song). Confirmed."""

    def event(o, n, x=None, page="NextSong"):
        u = o.user
        return {
            "artist": x and f"The {x.item.category} Band", "auth": "Logged In",
            "firstName": u.first, "gender": "FM"[u.id % 2], "itemInSession": n, "lastName": u.last,
            "length": x and round(150 + x.item.id % 90 * 1.01376, 5),
            "level": ["free", "paid"][u.id % 3 > 0], "location": f"{u.city}, OH",
            "method": "GET" if page == "Home" else "PUT", "page": page,
            "registration": 1.7e12 + u.id * 1000003, "sessionId": o.id - 1000,
            "song": x and x.item.title, "status": 307 if page == "Logout" else 200,
            "ts": 1000 * (o.lines[0].unix + 240 * n) + 512,
            "userAgent": '"Mozilla/5.0 (X11; Linux x86_64)"', "userId": str(u.id - 300),
        }  # fmt: skip

    records = []
    for o in SOLD_ORDERS:
        records += [event(o, 0, page="Home"), *(event(o, x.n + 1, x) for x in o.lines)]
        if o.id % 4 == 0:
            unknown = dict.fromkeys(
                "firstName gender lastName location registration userAgent".split()
            )
            gone = unknown | {"auth": "Logged Out", "userId": ""}
            n = len(o.lines)
            records += [event(o, n + 1, page="Logout"), event(o, n + 2, page="Home") | gone]
    return write_jsonl(folder / "mini_sparkify_event_data.json", records), expect()


@layout
def tenrec(folder):
    """Tenrec, Tencent's video log (a row whose click is 0 was only shown; no date). Confirmed."""
    header = "user_id,item_id,click,follow,like,share,video_category,watching_times,gender,age"
    clicks = [x for x in SOLD if x.rating > 2]
    rows = [[
        1 + CUSTOMERS.index(x.user), 1 + PRODUCTS.index(x.item), int(x in clicks),
        int(x in clicks and x.id % 41 == 0), int(x.rating == 5 and x.id % 3 == 0),
        int(x in clicks and x.id % 29 == 0), x.item.id % 2, x.qty * (x in clicks), x.user.id % 3,
        x.user.id % 8,
    ] for x in sorted(SOLD, key=lambda x: x.user.id)]  # fmt: skip
    return write_csv(folder / "QK-video.csv", header, rows), undated(expect(clicks))


@layout
def indonesia_tourism(folder):
    """Indonesia Tourism Destination, on Kaggle (the ratings file; no date). Confirmed."""
    rows = [
        [1 + CUSTOMERS.index(x.user), 3 + 29 * PRODUCTS.index(x.item), x.rating]
        for x in sorted(LATEST, key=lambda x: x.user.id)
    ]
    path = write_csv(folder / "tourism_rating.csv", "User_Id,Place_Id,Place_Ratings", rows)
    return path, undated(expect(LATEST, ratings=span()))
