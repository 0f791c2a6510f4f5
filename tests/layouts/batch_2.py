"""Sixteen real layouts with invented rows: each takes a folder and returns (path, expected)."""

import csv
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
    TAX,
    blank,
    code,
    expect,
    f2,
    guid,
    hour12,
    layout,
    mdy,
    span,
    write_csv,
    write_jsonl,
    write_tsv,
    write_xlsx,
)


@layout
def ebay(folder):
    """eBay Seller Hub, orders report (an order of several items starts with a summary row)."""
    header = "Sales Record Number,Order Number,Buyer Username,Buyer Name,Buyer Email,Buyer Note,Buyer Address 1,Buyer Address 2,Buyer City,Buyer State,Buyer Zip,Buyer Country,Buyer Tax Identifier Name,Buyer Tax Identifier Value,Ship To Name,Ship To Phone,Ship To Address 1,Ship To Address 2,Ship To City,Ship To State,Ship To Zip,Ship To Country,Item Number,Item Title,Custom Label,Sold Via Promoted Listings,Quantity,Sold For,Shipping And Handling,Seller Collected Tax,eBay Collected Tax,Total Price,Sale Date,Paid On Date,Ship By Date"
    rows = [blank(35)]
    for o in reversed(SOLD_ORDERS):
        u, gross, several = o.user, o.sum("gross"), len(o.lines) > 1
        ids = [o.id - 900, f"14-{o.id + 11000}-{o.id * 37}", u.login]
        address = [u.street, "", u.city, "OH", u.zip, "United States"]
        buyer = [u.name, u.email, "", *address, "", "", u.name, u.phone, *address]
        money = [f"${m:,.2f}" for m in (SHIPPING, 0, gross * TAX, gross * (1 + TAX) + SHIPPING)]
        day, due = (f"{o.time + timedelta(d):%b-%d-%y}" for d in (0, 3))
        if several:
            sums = [o.sum("qty"), f"${gross:,.2f}"]
            rows.append([*ids, *buyer, *blank(4), *sums, *money, day, day, ""])
        rows += [[
            *ids, *(blank(19) if several else buyer), 3 * 10**11 + x.item.id, x.item.title,
            x.item.sku, "No", x.qty, f"${x.price:,.2f}", *(blank(4) if several else money), day,
            "" if several else day, due,
        ] for x in o.lines]  # fmt: skip
    below = ["", f"{len(SOLD_ORDERS)},record(s) downloaded,", "Seller ID : mill_lane"]
    path = folder / "eBay-OrdersReport-Feb-28-2025.csv"
    write_csv(path, header, rows, above=["," * 34], below=below, quoting=csv.QUOTE_ALL)
    return path, expect(revenue="gross")


@layout
def gumroad(folder):
    """Gumroad, sales export (guests have no Buyer Email; the last row is the totals)."""
    header = "Purchase ID,Item Name,Buyer Name,Purchase Email,Buyer Email,Do not contact?,Purchase Date,Purchase Time (UTC timezone),Subtotal ($),Taxes ($),Tax Type,Shipping ($),Sale Price ($),Fees ($),Net Total ($),Tip ($),Tax Included in Price?,Street Address,City,Zip Code,State,Country,Referrer,Refunded?,Partial Refund ($),Fully Refunded?,Disputed?,Dispute Won?,Access Revoked?,Variants,Discount Code,Product ID,Order Number,Item Price ($),Quantity,Rating"
    rows = [[
        f"{code(x.id, n=22)}==", x.item.title, x.user.name, x.user.email,
        x.user.email if x.user.id % 3 else "", 0, f"{x.time:%Y-%m-%d}",
        f"{x.time:%Y-%m-%d %H:%M:%S} +0000", x.net, 0.0, "", 0.0, x.net, round(x.net * 0.1, 2),
        round(x.net * 0.9, 2), 0.0, *blank(3), x.user.zip, "TX", "United States", "direct",
        int(x.cancelled), 0.0, int(x.cancelled), 0, 0, 0, "", "tenoff" if x.discount else "",
        code(x.item.id, n=6).translate(str.maketrans("0123456789", "ghijklmnop")), x.id * 4801,
        x.net, x.qty, "" if x.id % 3 or x.cancelled else x.rating,
    ] for x in LINES]  # fmt: skip
    added = {8, 9, 11, 12, 13, 14, 15, 24, 33}
    totals = [round(sum(row[i] for row in rows), 2) if i in added else "" for i in range(1, 36)]
    path = write_csv(folder / "Sales.csv", header, [*rows, ["Totals", *totals]])
    return path, expect(revenue="net", ratings=span([x for x in SOLD if x.id % 3 == 0]))


@layout
def toast(folder):
    """Toast POS, item selection details (no customer, so each order is a user)."""
    header = "Location,Order Id,Order #,Sent Date,Order Date,Check Id,Server,Table,Dining Area,Service,Dining Option,Item Selection Id,Item Id,Master Id,SKU,PLU,Menu Item,Menu Subgroup(s),Menu Group,Menu,Sales Category,Gross Price,Discount,Net Price,Qty,Tax,Void?,Deferred,Tax Exempt,Tax Inclusion Option,Dining Option Tax,Tab Name"
    rows, base = [], 9 * 10**17
    for x in LINES:
        o, t = x.order, x.time
        time = f"{t.month}/{t.day}/{t:%y} {hour12(t)}:{t:%M %p}"
        rows.append([
            "Mill Lane", base + o.id * 1000, 1 + o.id % 23, time, time, base + o.id * 1000 - 7,
            ["Noor Hale", "Sam Reed", "Tia Lund"][o.id % 3], 1 + o.id % 9, "Patio", "Lunch",
            "Dine In", base + x.id * 100, base + x.item.id, base + x.item.id + 1, "", "",
            x.item.title, "", x.item.category, "All Day", "Food", f2(x.gross), f2(x.discount),
            f2(x.net), f"{x.qty}.0", f"{x.tax:.8f}", str(x.cancelled).lower(), "false", "false",
            "Tax Not Included", "No Effect", "",
        ])  # fmt: skip
    path = write_csv(folder / "ItemSelectionDetails.csv", header, rows)
    return path, expect(revenue="net", users=len(SOLD_ORDERS))


@layout
def quickbooks(folder):
    """QuickBooks Online, Sales by Customer Detail (the customer is a heading over their rows)."""
    header = ",Date,Transaction Type,Num,Product/Service,Memo/Description,Qty,Sales Price,Amount,Balance"  # fmt: skip
    rows = []
    for user in sorted({x.user for x in SOLD}, key=lambda u: u.name):
        rows.append([user.name, *blank(9)])
        balance = 0
        for x in (x for x in SOLD if x.user is user):
            balance += x.gross
            rows.append([
                "", f"{x.time:%m/%d/%Y}", ["Invoice", "Sales Receipt"][x.order.id % 2],
                str(x.order.id), f"{x.item.category}:{x.item.title}", x.item.title, x.qty,
                x.price, x.gross, balance,
            ])  # fmt: skip
        rows.append([f"Total for {user.name}", *blank(7), balance, ""])
    rows.append(["TOTAL", *blank(7), sum(x.gross for x in SOLD), ""])
    above = ["Mill Lane LLC", "Sales by Customer Detail", "All Dates", ""]
    below = ["", "", "Friday, Feb 28, 2025 09:15:02 AM GMT-8 - Accrual Basis"]
    path = folder / "Mill+Lane+LLC_Sales+by+Customer+Detail.xlsx"
    return write_xlsx(path, above[1], header, rows, above, below), expect(revenue="gross")


@layout
def magento(folder):
    """Magento 2, the order grid's export (names no item; Closed means refunded)."""
    header = "ID,Purchase Point,Purchase Date,Bill-to Name,Ship-to Name,Grand Total (Base),Grand Total (Purchased),Status,Billing Address,Shipping Address,Shipping Information,Customer Email,Customer Group,Subtotal,Shipping and Handling,Customer Name,Payment Method,Total Refunded,Allocated sources,Pickup Location Code,Braintree Transaction Source,Dispute State"
    rows = []
    for o in ORDERS:
        u, t, gross = o.user, o.time, o.sum("gross")
        status = ["Canceled", "Closed"] if o.cancelled else ["Complete", "Processing"]
        total = f"{round(gross * (1 + TAX) + SHIPPING, 2):.4f}"
        address = f"{u.street},{u.city},Ohio,{u.zip}"
        rows.append([
            f"{o.id:09}", "Main Website\n   Main Website Store\n      Default Store View",
            f"{t:%b} {t.day}, {t:%Y %I:%M:%S %p}", u.name, u.name, total, total, status[o.id % 2],
            address, address, "Flat Rate - Fixed", u.email, "General", f"{gross:.4f}",
            f"{SHIPPING:.4f}", u.name, "Check / Money order",
            total if status[o.id % 2] == "Closed" else "", "Default Source", *blank(3),
        ])  # fmt: skip
    path = write_csv(folder / "export.csv", header, rows)
    return path, expect(revenue="gross", events=len(SOLD_ORDERS), items=0)


@layout
def paypal_germany(folder):
    """PayPal Germany, activity download (a refund is a later row that names the payment)."""
    header = "Datum,Uhrzeit,Zeitzone,Name,Typ,Status,Währung,Brutto,Gebühr,Netto,Absender E-Mail-Adresse,Empfänger E-Mail-Adresse,Transaktionscode,Lieferadresse,Adress-Status,Artikelbezeichnung,Artikelnummer,Versand- und Bearbeitungsgebühr,Versicherungsbetrag,Umsatzsteuer,Option 1 Name,Option 1 Wert,Option 2 Name,Option 2 Wert,Zugehöriger Transaktionscode,Rechnungsnummer,Zollnummer,Anzahl,Empfangsnummer,Guthaben,Adresszeile 1,Adresszusatz,Ort,Bundesland,PLZ,Land,Telefon,Betreff,Hinweis,Ländervorwahl,Auswirkung auf Guthaben"

    def de(amount):
        return f"{amount:,.2f}".translate(str.maketrans(",.", ".,"))

    rows, balance = [], 0
    for x in LINES:
        u, paid = x.user, code(x.id, n=17).upper()
        for back in range(1 + x.cancelled):
            gross = (x.net + x.tax + SHIPPING) * (-1 if back else 1)
            fee = 0 if back else -round(0.35 + gross * 0.0249, 2)
            balance += gross + fee
            time = x.time + timedelta(hours=1, minutes=10 * x.n + 5 * back)
            rows.append([
                f"{time:%d.%m.%Y}", f"{time:%H:%M:%S}", "CET", u.name,
                "Rückzahlung" if back else "Website-Zahlung", "Abgeschlossen", "EUR", de(gross),
                de(fee), de(gross + fee), *[u.email, "laden@example.com"][:: -1 if back else 1],
                code(paid, n=17).upper() if back else paid, f"{u.name}, {u.street}, {u.city}",
                "Bestätigt", x.item.title, x.item.sku, de(SHIPPING), "", de(x.tax), *blank(4),
                paid * back, f"RE-{x.id}", "", x.qty, "", de(balance), u.street, "", u.city, "",
                u.zip, "Deutschland", *blank(3), "DE", "Soll" if back else "Haben",
            ])  # fmt: skip
    rows.append([
        "28.02.2025", "09:15:02", "CET", "", "Allgemeine Abbuchung", "Abgeschlossen", "EUR",
        de(-balance), "0,00", de(-balance), "laden@example.com", "", code(0, n=17).upper(),
        *blank(16), "0,00", *blank(10), "Soll",
    ])  # fmt: skip
    path = folder / "Download.CSV"
    write_csv(path, header, rows, encoding="utf-8-sig", quoting=csv.QUOTE_ALL)
    return path, expect(revenue="net")


@layout
def minne(folder):
    """minne, GMO Pepabo's Japanese marketplace, orders export (Shift JIS)."""
    header = "注文ID,注文日,注文状況,支払方法,入金確認日,発送日,作品名,配送方法,配送エリア,発送までの目安,販売価格,数量,小計,備考,注文の販売価格,注文の送料,注文の合計,注文者のユーザーID,注文者のニックネーム,注文者の氏名,注文者の電話番号,配送先の郵便番号,配送先の住所1,配送先の住所2,配送先の氏名,配送先の電話番号,作品管理番号"
    rows = []
    for x in LINES:
        u, gone, total = x.user, x.cancelled, round(100 * x.order.sum("gross"))
        day, sent = (f"{x.time + timedelta(d):%Y/%m/%d}" for d in (0, 2))
        rows.append([
            31000000 + x.order.id, day, "キャンセル" if gone else "発送完了", "クレジットカード",
            *(blank(2) if gone else [day, sent]), f"手作り {x.item.title}", "宅配便", "全国一律",
            "3日", round(100 * x.price), x.qty, round(100 * x.gross), "", total, 450, total + 450,
            u.login, u.first, u.name, u.phone, f"100-0{u.id}", "東京都千代田区", u.street, u.name,
            u.phone, x.item.sku,
        ])  # fmt: skip
    path = write_csv(folder / "orders.csv", header, rows, encoding="cp932", lineterminator="\r\n")
    return path, expect(revenue="gross", scale=100)


@layout
def global_electronics(folder):
    """Maven Analytics, Global Electronics Retailer (the price is in the products' table)."""
    header = "Order Number,Line Item,Order Date,Delivery Date,CustomerKey,StoreKey,ProductKey,Quantity,Currency Code"
    rows = [[
        x.order.id, x.n + 1, mdy(x.time), "" if x.order.id % 3 else mdy(x.time + timedelta(4)),
        x.user.id, x.order.id % 3, x.item.id, x.qty, "USD",
    ] for x in SOLD]  # fmt: skip
    write_csv(folder / "Sales.csv", header, rows)
    header = "ProductKey,Product Name,Brand,Color,Unit Cost USD,Unit Price USD,SubcategoryKey,Subcategory,CategoryKey,Category"
    rows = [[
        p.id, p.title, "Millco", "Silver", f"${p.price / 2:,.2f} ", f"${p.price:,.2f} ",
        f"0{1 + i // 5}01", f"{p.category} Accessories", f"0{1 + i // 5}", p.category,
    ] for i, p in enumerate(PRODUCTS)]  # fmt: skip
    write_csv(folder / "Products.csv", header, rows)
    header = "CustomerKey,Gender,Name,City,State Code,State,Zip Code,Country,Continent,Birthday"
    rows = [[
        u.id, ["Male", "Female"][u.id % 2], u.name, u.city, "OH", "Ohio", u.zip, "United States",
        "North America", f"{1 + u.id % 12}/{1 + u.id % 27}/{1950 + u.id % 45}",
    ] for u in CUSTOMERS]  # fmt: skip
    write_csv(folder / "Customers.csv", header, rows)
    rows = [[0, "Online", "Online", "", "1/1/2015"]]
    rows += [[n, "United States", "Ohio", 600 * n, f"{n}/15/2016"] for n in (1, 2)]
    write_csv(folder / "Stores.csv", "StoreKey,Country,State,Square Meters,Open Date", rows)
    rows = [[mdy(o.time), *rate] for o in ORDERS for rate in (("USD", 1), ("EUR", 0.9214))]
    write_csv(folder / "Exchange_Rates.csv", "Date,Currency,Exchange", rows)
    return folder, expect(revenue="gross")


@layout
def yelp(folder):
    """Yelp Open Dataset, reviews with their businesses and users (each table has stars)."""
    write_jsonl(folder / "yelp_academic_dataset_review.json", [{
        "review_id": code(x.id, n=22), "user_id": code(x.user.id, n=22),
        "business_id": code(x.item.id, n=22), "stars": float(x.rating), "useful": x.qty - 1,
        "funny": 0, "cool": x.id % 2, "text": f"Table for {x.qty}.\nWe sat by the window.",
        "date": f"{x.time:%Y-%m-%d %H:%M:%S}",
    } for x in SOLD])  # fmt: skip
    write_jsonl(folder / "yelp_academic_dataset_business.json", [{
        "business_id": code(p.id, n=22), "name": f"The {p.title}", "address": f"{p.id} Quay St",
        "city": "Ashby", "state": "PA", "postal_code": "19000", "latitude": 39.4 + p.id / 10000,
        "longitude": -75.2, "stars": 3 + p.id % 4 / 2, "review_count": p.id % 90, "is_open": 1,
        "attributes": {"BikeParking": "True"}, "categories": f"Restaurants, {p.category}",
        "hours": {"Monday": "9:0-17:0"} if p.id % 2 else None,
    } for p in PRODUCTS])  # fmt: skip
    praise = "hot more profile cute list note plain cool funny writer photos"
    write_jsonl(folder / "yelp_academic_dataset_user.json", [{
        "user_id": code(u.id, n=22), "name": u.first, "review_count": u.id % 40,
        "yelping_since": f"{2010 + u.id % 9}-05-17 08:30:00", "useful": 3, "funny": 0, "cool": 1,
        "elite": "", "friends": "None", "fans": 0, "average_stars": 3 + u.id % 8 / 4,
        **{f"compliment_{kind}": 0 for kind in praise.split()},
    } for u in CUSTOMERS])  # fmt: skip
    return folder, expect(LATEST, ratings=span())


@layout
def listenbrainz(folder):
    """ListenBrainz, listens dump (each listen counts; the recording is the item)."""
    records = [{
        "track_metadata": {
            "additional_info": {
                "release_msid": guid("release", x.item.category), "recording_mbid": None,
                "artist_msid": guid("artist", x.item.category), "artist_mbids": [], "tags": [],
                "recording_msid": guid(x.item.id), "tracknumber": 1 + x.item.id % 5,
            },
            "artist_name": f"The {x.item.category} Trio", "track_name": x.item.title,
            "release_name": f"{x.item.category} Songs",
        },
        "listened_at": x.unix + 240 * x.n, "recording_msid": guid(x.item.id),
        "user_name": x.user.login,
    } for x in SOLD]  # fmt: skip
    return write_jsonl(folder / "listens.jsonl", records), expect()


@layout
def jellyfin(folder):
    """Jellyfin, the Playback Reporting plugin's backup (no header; each play counts)."""
    rows = [[
        f"{x.time + timedelta(minutes=50 * x.n):%Y-%m-%d %H:%M:%S}.{x.id * 113:07}",
        code(x.user.id), code(x.item.id), ["Movie", "Episode"][x.item.id % 2], x.item.title,
        "DirectPlay" if x.id % 4 else "Transcode (v:h264 a:aac)",
        *[("Jellyfin Web", "Firefox"), ("Android TV", "Living Room")][x.order.id % 2],
        600 * x.qty + x.id % 311,
    ] for x in SOLD]  # fmt: skip
    return write_tsv(folder / "PlaybackReportingBackup-20250228-091502.tsv", None, rows), expect()


@layout
def trivago(folder):
    """trivago, RecSys Challenge 2019 (reference is an item only where the action is on one)."""
    header = "user_id,session_id,timestamp,step,action_type,reference,platform,city,device,current_filters,impressions,prices"
    shown = ["|".join(str(p.id) for p in PRODUCTS), "|".join(f"{p.price:.0f}" for p in PRODUCTS)]
    rows = []
    for o in SOLD_ORDERS:
        city = f"{o.user.city}, Canada"
        steps = [("search for destination", city)]
        steps += [("change of sort order", "price only")] * (o.id % 4 == 0)
        for x in o.lines:
            steps += [("interaction item image", x.item.id), ("clickout item", x.item.id)]
        rows += [[
            code(o.user.id, n=12).upper(), code(o.id, n=13), o.lines[0].unix + 20 * step, step,
            action, reference, "CA", city, ["mobile", "desktop"][o.user.id % 2], "",
            *(shown if action == "clickout item" else blank(2)),
        ] for step, (action, reference) in enumerate(steps, 1)]  # fmt: skip
    return write_csv(folder / "train.csv", header, rows), expect(events=2 * len(SOLD))


@layout
def pakistan_ecommerce(folder):
    """Pakistan's Largest E-Commerce Dataset, on Kaggle (item_id numbers the lines)."""
    header = "item_id,status,created_at,sku,price,qty_ordered,grand_total,increment_id,category_name_1,sales_commission_code,discount_amount,payment_method,Working Date,BI Status, MV ,Year,Month,Customer Since,M-Y,FY,Customer ID,,,,,"
    since, rows = {x.user: x.time for x in reversed(LINES)}, []
    for x in LINES:
        o, t, first = x.order, x.time, since[x.user]
        status = ["canceled", "order_refunded"] if x.cancelled else ["complete", "received"]
        rows.append([
            x.id, status[o.id % 2], mdy(t), f"millco_{x.item.title}", round(100 * x.price), x.qty,
            round(100 * o.sum("net")), 100140000 + o.id, x.item.category, r"\N",
            round(100 * x.discount), ["cod", "Easypay", "Payaxis"][o.id % 3], mdy(t),
            ["Gross", "Net", "Valid"][o.id % 2 + (not x.cancelled)], f" {100 * x.gross:,.0f} ",
            t.year, t.month, f"{first.year}-{first.month}", f"{t.month}-{t.year}",
            f"FY{t.year % 100 + (t.month > 6)}", x.user.id, *blank(5),
        ])  # fmt: skip
    path = folder / "Pakistan Largest Ecommerce Dataset.csv"
    return write_csv(path, header, rows + [blank(26)] * 40), expect(revenue="net", scale=100)


@layout
def kion(folder):
    """MTS KION, the streaming service's interactions (watched_pct is not a rating)."""
    header = "user_id,item_id,last_watch_dt,total_dur,watched_pct"
    rows = [[
        x.user.id, x.item.id, f"{x.time:%Y-%m-%d}", 1080 * x.rating - 54 * (x.id % 17),
        float(20 * x.rating - x.id % 17) if x.id % 50 else "",
    ] for x in LATEST]  # fmt: skip
    return write_csv(folder / "interactions.csv", header, rows), expect(LATEST)


@layout
def expedia(folder):
    """Expedia Hotel Recommendations, on Kaggle (each row is a click or a booking of a cluster)."""
    header = "date_time,site_name,posa_continent,user_location_country,user_location_region,user_location_city,orig_destination_distance,user_id,is_mobile,is_package,channel,srch_ci,srch_co,srch_adults_cnt,srch_children_cnt,srch_rm_cnt,srch_destination_id,srch_destination_type_id,is_booking,cnt,hotel_continent,hotel_country,hotel_market,hotel_cluster"
    rows = [[
        f"{x.time + timedelta(minutes=3 * x.n):%Y-%m-%d %H:%M:%S}", 2, 3, 66, 170 + x.user.id % 4,
        20000 + x.user.id % 8, f"{x.id / 53:.4f}" if x.order.id % 3 else "", x.user.id,
        x.user.id % 2, 0, 9, *(f"{x.time + timedelta(d):%Y-%m-%d}" for d in (30, 33)), 2, 0, 1,
        8200 + x.order.id % 12, 1, int(x.n == 0 and x.rating > 3), x.qty if x.n else 1, 2, 50,
        620 + x.order.id % 6, x.item.id % 100,
    ] for x in sorted(SOLD, key=lambda x: x.user.id)]  # fmt: skip
    return write_csv(folder / "train.csv", header, rows), expect()


@layout
def food_com(folder):
    """Food.com interactions of Majumder et al. (a rating of 0 is a review without stars)."""
    header = "user_id,recipe_id,date,rating,review"
    rated = [x for x in LATEST if x.id % 15]
    rows = [[
        x.user.id, x.item.id, f"{x.time:%Y-%m-%d}", x.rating if x in rated else 0,
        f'Made {x.qty} batches, with "extra" salt.' + "\r\nFroze the rest." * (x.id % 3 == 0),
    ] for x in sorted(LATEST, key=lambda x: x.item.id)]  # fmt: skip
    path = write_csv(folder / "RAW_interactions.csv", header, rows)
    return path, expect(LATEST, ratings=span(rated))
