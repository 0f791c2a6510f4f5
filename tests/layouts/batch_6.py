"""Sixteen real layouts with invented rows: each takes a folder and returns (path, expected)."""

from datetime import date, timedelta

from layouts.truth import (
    CUSTOMERS,
    LATEST,
    LINES,
    PRODUCTS,
    SOLD,
    SOLD_ORDERS,
    code,
    expect,
    f2,
    guid,
    layout,
    mdy,
    span,
    undated,
    write_csv,
    write_tsv,
    write_xlsx,
)


@layout
def walmart_seller(folder):
    """Walmart Seller Center, orders download (Item Cost is a unit's price). Confirmed."""
    header = "PO#,Order#,Order Date,Ship By,Delivery Date,Customer Name,Customer Shipping Address,Customer Phone Number,Ship to Address 1,Ship to Address 2,City,State,Zip,Segment,FLIDS,Line#,UPC,Status,Item Description,Shipping Method,Shipping Tier,Shipping SLA,Shipping Config SOurce,Qty,SKU,Item Cost,Shipping Cost,Tax,Update Status,Update Qty,Carrier,Tracking Number,Tracking Url,Seller Order NO,Fulfillment Entity,Replacement Order,Original Customer Order Id"
    rows = []
    for x in reversed(LINES):
        o, u, gone = x.order, x.user, x.cancelled
        status = "Canceled" if gone else "Shipped" if o.id > 1076 else "Delivered"
        rows.append([
            str(108900000000000 + o.id * 7919), str(200011000000000 + o.id * 4513),
            *(f"{x.time + timedelta(d):%Y-%m-%d}" for d in (0, 2, 6)), u.name,
            f"{u.name}, {u.street}, {u.city}, OH, {u.zip}, Phone: {u.phone}", u.phone, u.street, "",
            u.city, "OH", u.zip, "", "", x.n + 1, f"00{810000000000 + x.item.id}", status,
            x.item.title, "Standard", "STANDARD", "", "", x.qty, x.item.sku, x.price, 0,
            round(x.gross * 0.08, 2), "", "", "" if gone else "USPS",
            "" if gone else f"9400{o.id * 10**14 + 77}", "", "", "SellerFulfilled", "", "",
        ])  # fmt: skip
    path = write_xlsx(folder / "PO_Data_2025-02-28_09_15_02PST.xlsx", "Po Details", header, rows)
    return path, expect(revenue="gross")


@layout
def freshbooks(folder):
    """FreshBooks, invoice details report (Line Total has the tax in it). Confirmed."""
    header = "Client Name,Invoice #,Date Issued,Date Due,Invoice Status,Date Paid,Item Name,Item Description,Rate,Quantity,Discount Percentage,Line Subtotal,Tax 1 Type,Tax 1 Amount,Tax 2 Type,Tax 2 Amount,Line Total,Currency"
    rows = []
    for x in sorted(LINES, key=lambda x: x.user.name):
        o = x.order
        status = "draft" if x.cancelled else "overdue" if o.id > 1075 else "paid"
        made, paid, due = (f"{x.time + timedelta(d):%Y-%m-%d}" for d in (0, 9, 30))
        rows.append([
            x.user.name, f"{o.id - 1000:07}", made, due, status, paid * (status == "paid"),
            x.item.title, f"From the {x.item.category.lower()} range", f2(x.price), x.qty,
            round(100 * o.off), f2(x.net), "Sales Tax", f2(x.tax), "", "0.00", f2(x.net + x.tax),
            "USD",
        ])  # fmt: skip
    return write_csv(folder / "invoice_details.csv", header, rows), expect(revenue="net")


@layout
def flipkart_seller(folder):
    """Flipkart Seller Hub, orders export (the buyer is known by name only). Confirmed."""
    header = "Ordered On,Shipment ID,ORDER ITEM ID,Order Id,HSN CODE,Order State,Order Type,FSN,SKU,Product,Invoice No.,CGST,IGST,SGST,Invoice Date (mm/dd/yy),Invoice Amount,Selling Price Per Item,Shipping and Handling Charges,Quantity,Price inc. FKMP Contribution & Subsidy,Buyer name,Ship to name,Address Line 1,Address Line 2,City,State,PIN Code,Dispatch After date,Dispatch by date,Form requirement,Tracking ID,Package Length (cm),Package Breadth (cm),Package Height (cm),Package Weight (kg),Ready to Make,With Attachment"
    rows = []
    for x in reversed(LINES):
        u, t, number = x.user, x.time, 431 * 10**15 + x.order.id * 791900
        state = "Cancelled" if x.cancelled else "Delivered"
        state = "Ready to dispatch" if x.order.id > 1078 else state
        rows.append([
            f"{t:%b %d, %Y}", guid("parcel", x.id), f"'{number + x.n}", f"OD{number}", 7323, state,
            "NON_FBF", f"HOM{code(x.item.id, n=13).upper()}", x.item.sku, x.item.title,
            f"FAKM{x.id:012}", "NA", 12, "NA", f"{t:%m/%d/%y}", round(40 * x.gross) + 40,
            round(40 * x.price), 40, x.qty, round(40 * x.price), u.name, u.name, u.street,
            "Near the old well, Ward 4", u.city, "Karnataka", 560000 + u.id, f"{t:%b %d, %Y %X}",
            f"{t + timedelta(1):%b %d, %Y} 12:00:00", "", f"FMPP{x.id * 30011}", 20, 15, 5, 0.4,
            "NO", "NO",
        ])  # fmt: skip
    return write_csv(folder / "Order-CSV.csv", header, rows), expect(revenue="gross", scale=40)


@layout
def zettle(folder):
    """Zettle by PayPal, raw data report (notes on top; each receipt is a user). From memory."""
    header = "Date,Time,Receipt number,Staff,Name,Variant,Unit,Quantity,Price (GBP),Discount (GBP),Final price (GBP),Cost price (GBP),SKU,Barcode,Comment"
    rows = [[
        x.time.date(), f"{x.time:%H:%M}", x.order.id - 1000, ["Noor Hale", "Sam Reed"][x.order.id % 2],
        x.item.title, "", "", x.qty, x.price, -x.discount or 0, x.net, round(0.4 * x.price, 2),
        x.item.sku, "", "",
    ] for x in SOLD]  # fmt: skip
    above = ["Mill Lane Stores", "Raw data", "Period: 2024-02-01 - 2025-02-28", "", ""]
    path = folder / "Zettle-Raw-Data-Report-20240201-20250228.xlsx"
    write_xlsx(path, "Sheet0", header, rows, above)
    return path, expect(revenue="net", users=len(SOLD_ORDERS))


@layout
def apple_music(folder):
    """Apple Music, Play History Daily Tracks (one person's; a row a track and day). Confirmed."""
    header = "Country,Track Identifier,Media type,Date Played,Hours,Play Duration Milliseconds,End Reason Type,Source Type,Play Count,Skip Count,Ignore For Recommendations,Track Reference,Track Description"
    rows = [[
        "United States", 1440000000 + x.item.id * 131, "AUDIO", f"{x.time:%Y%m%d}",
        ", ".join(str(x.time.hour + h) for h in range(min(x.qty, 2))),
        x.qty * 1000 * (150 + x.item.id % 90), "NATURAL_END_OF_TRACK", ["IPHONE", "MACOS"][x.id % 2],
        x.qty, int(x.id % 6 == 0), "false", 1440000000 + x.item.id * 131,
        f"The {x.item.category} Band - {x.item.title}",
    ] for x in SOLD]  # fmt: skip
    path = write_csv(folder / "Apple Music - Play History Daily Tracks.csv", header, rows)
    return path, expect(users=1)


@layout
def yandex_metrica(folder):
    """Yandex Metrica, Logs API visits (a visit's purchases are lists in cells). From memory."""
    fields = "visitID date dateTime clientID isNewUser startURL pageViews visitDuration lastTrafficSource deviceCategory regionCity purchaseID purchaseRevenue productsID productsName productsCategory productsPrice productsQuantity"

    def array(values):
        return "[" + ",".join(f"'{v}'" if isinstance(v, str) else f"{v:g}" for v in values) + "]"

    rows, seen = [], set()
    for o in dict.fromkeys(x.order for x in LINES):
        bought = [] if o.cancelled else o.lines  # these visits bought nothing
        rows.append([
            48 * 10**17 + o.id * 104729, f"{o.time:%Y-%m-%d}", f"{o.time:%Y-%m-%d %H:%M:%S}",
            17 * 10**17 + o.user.id * 7368787, int(o.user not in seen), "https://shop.example/",
            3 + 2 * len(bought), 60 + o.id % 400, ["organic", "direct", "ad"][o.id % 3],
            1 + o.user.id % 2, o.user.city, array([str(o.id)] if bought else []),
            array([100 * o.sum("gross")] if bought else []), array(x.item.sku for x in bought),
            array(x.item.title for x in bought), array(x.item.category for x in bought),
            array(100 * x.price for x in bought), array(x.qty for x in bought),
        ])  # fmt: skip
        seen.add(o.user)
    header = "\t".join(f"ym:s:{name}" for name in fields.split())
    return write_tsv(folder / "visits.tsv", header, rows), expect(revenue="gross", scale=100)


@layout
def bike_stores(folder):
    """Bike Store Relational Database, on Kaggle (item_id counts an order's lines). Confirmed."""
    item = {p: n for n, p in enumerate(PRODUCTS, 1)}
    user = {u: n for n, u in enumerate(CUSTOMERS, 1)}
    shelves = list(dict.fromkeys(p.category for p in PRODUCTS))
    tables = {
        "order_items": ("order_id,item_id,product_id,quantity,list_price,discount", [
            [x.order.id - 1000, x.n + 1, item[x.item], x.qty, x.price, x.order.off] for x in SOLD]),
        "orders": (
            "order_id,customer_id,order_status,order_date,required_date,shipped_date,store_id,staff_id",
            [[o.id - 1000, user[o.user], 4, *(f"{o.time + timedelta(d):%Y-%m-%d}" for d in (0, 3, 2)),
              1 + o.id % 3, 1 + o.id % 3] for o in SOLD_ORDERS]),
        "customers": ("customer_id,first_name,last_name,phone,email,street,city,state,zip_code", [
            [n, u.first, u.last, "NULL" if n % 4 else u.phone, u.email, f"{u.street} ", u.city, "NY",
             u.zip] for u, n in user.items()]),
        "products": ("product_id,product_name,brand_id,category_id,model_year,list_price", [
            [n, f"{p.title} - 2023", 1 + n % 2, 1 + shelves.index(p.category), 2023, p.price]
            for p, n in item.items()]),
        "brands": ("brand_id,brand_name", [[1, "Larkspur"], [2, "Quill"]]),
        "categories": ("category_id,category_name", list(enumerate(shelves, 1))),
        "stocks": ("store_id,product_id,quantity", [
            [s, n, s * n * 7 % 30] for s in (1, 2, 3) for n in item.values()]),
        "stores": ("store_id,store_name,phone,email,street,city,state,zip_code", [
            [s, f"{c} Bikes", f"555-019{s}", f"{c.lower()}@example.com", f"{s} Quay Road", c, "NY",
             11000 + s] for s, c in enumerate(["Ashby", "Clayton", "Dunmore"], 1)]),
        "staffs": ("staff_id,first_name,last_name,email,phone,active,store_id,manager_id", [
            [s, name, "Hale", f"{name.lower()}@example.com", f"555-018{s}", 1, s,
             1 if s > 1 else "NULL"] for s, name in enumerate(["Noor", "Sam", "Tove"], 1)]),
    }  # fmt: skip
    for name, (header, rows) in tables.items():
        write_csv(folder / f"{name}.csv", header, rows)
    return folder, expect(revenue="net")


@layout
def market_basket(folder):
    """Market Basket Optimisation, on Kaggle (no header; a ragged row is a basket). Confirmed."""
    name = {p: p.title.lower().replace(",", "").replace(' 12"', "") for p in PRODUCTS}
    first = max(SOLD_ORDERS, key=lambda o: len(o.lines))  # the real file opens with its longest
    orders = [first, *(o for o in SOLD_ORDERS if o is not first)]
    path = folder / "Market_Basket_Optimisation.csv"
    path.write_text("".join(",".join(name[x.item] for x in o.lines) + "\n" for o in orders))
    return path, undated(expect(users=len(orders)))


@layout
def supermarket_sales(folder):
    """Supermarket Sales, on Kaggle (an invoice is a user, a product line an item). Confirmed."""
    header = "Invoice ID,Branch,City,Customer type,Gender,Product line,Unit price,Quantity,Tax 5%,Total,Date,Time,Payment,cogs,gross margin percentage,gross income,Rating"
    shelves = ["Health and beauty", "Electronic accessories", "Home and lifestyle",
               "Sports and travel", "Food and beverages", "Fashion accessories"]  # fmt: skip
    rows = []
    for x in sorted(SOLD, key=lambda x: code(x.id)):
        tax, branch = round(x.gross * 0.05, 4), x.order.id % 3
        rows.append([
            f"{100 + x.id * 37 % 800}-{10 + x.id % 89}-{x.id - 68000}", "ABC"[branch],
            ["Yangon", "Mandalay", "Naypyitaw"][branch], ["Member", "Normal"][x.id % 2],
            ["Female", "Male"][x.user.id % 2], shelves[x.item.id % 6], f"{x.price:g}", x.qty,
            f"{tax:g}", round(x.gross + tax, 4), mdy(x.time), f"{x.time:%H:%M}",
            ["Ewallet", "Cash", "Credit card"][x.id % 3], f"{x.gross:g}", 4.761904762, f"{tax:g}",
            f"{3 + x.rating + x.id % 21 / 10:g}",
        ])  # fmt: skip
    path = write_csv(folder / "supermarket_sales - Sheet1.csv", header, rows, lineterminator="\r\n")
    scores = [float(row[-1]) for row in rows]
    return path, expect(
        revenue="gross", users=len(rows), items=6, ratings=(min(scores), max(scores))
    )


@layout
def shopping_trends(folder):
    """Customer Shopping Trends, on Kaggle (one purchase a customer; no date). Confirmed."""
    header = "Customer ID,Age,Gender,Item Purchased,Category,Purchase Amount (USD),Location,Size,Color,Season,Review Rating,Subscription Status,Shipping Type,Discount Applied,Promo Code Used,Previous Purchases,Payment Method,Frequency of Purchases"
    rows = [[
        n, 18 + x.id * 7 % 52, ["Male", "Female"][n > 120], x.item.title, x.item.category,
        20 + x.id * 31 % 81, ["Ohio", "Utah", "Idaho", "Vermont"][x.user.id % 4],
        ["S", "M", "L", "XL"][x.qty - 1], ["Teal", "Olive", "Peach"][x.id % 3],
        ["Winter", "Spring", "Summer", "Fall"][x.time.month % 12 // 3],
        round(2.1 + x.rating / 2 + x.id % 5 / 10, 1), ["Yes", "No"][n > 50],
        ["Express", "Free Shipping", "Store Pickup"][x.order.id % 3],
        *["Yes" if x.discount else "No"] * 2, 1 + x.id * 11 % 50,
        ["Venmo", "Cash", "PayPal", "Credit Card"][x.id % 4],
        ["Weekly", "Fortnightly", "Annually", "Every 3 Months"][x.order.id % 4],
    ] for n, x in enumerate(SOLD, 1)]  # fmt: skip
    path = write_csv(folder / "shopping_trends_updated.csv", header, rows)
    scores = [row[10] for row in rows]
    expected = expect(users=len(rows), ratings=(min(scores), max(scores)))
    return path, undated(expected) | {"revenue": sum(row[5] for row in rows)}


@layout
def quantium(folder):
    """Quantium's chips transactions, on Forage and Kaggle (DATE is Excel's count). Confirmed."""
    header = "DATE,STORE_NBR,LYLTY_CARD_NBR,TXN_ID,PROD_NBR,PROD_NAME,PROD_QTY,TOT_SALES"
    rows = [[
        (x.time.date() - date(1899, 12, 30)).days, 1 + x.user.id % 9,
        1000 * (1 + x.user.id % 9) + x.user.id, x.order.id, 1 + 7 * PRODUCTS.index(x.item),
        f"{x.item.title}   {110 + x.item.id % 9 * 10}g", x.qty, x.gross,
    ] for x in sorted(SOLD, key=lambda x: (x.user.id % 9, x.user.id))]  # fmt: skip
    path = write_xlsx(folder / "QVI_transaction_data.xlsx", "in", header, rows)
    return path, expect(revenue="gross")


@layout
def ibm_articles(folder):
    """IBM Watson Studio's article views, Udacity's project (email is a hash). From memory."""
    rows = [
        [n, f"{x.item.id - 4000}.0", f"getting started with the {x.item.title.lower()}",
         code(x.user.id, n=40)] for n, x in enumerate(SOLD)
    ]  # fmt: skip
    path = write_csv(folder / "user-item-interactions.csv", ",article_id,title,email", rows)
    return path, undated(expect())


@layout
def uci_restaurants(folder):
    """UCI, Restaurant and Consumer Data (three ratings, each from 0 to 2). Confirmed."""
    rows = [[
        f"U{1001 + CUSTOMERS.index(x.user)}", 130000 + x.item.id, (x.rating - 1) // 2, x.id % 3,
        x.qty % 3,
    ] for x in sorted(LATEST, key=lambda x: code(x.user.id))]  # fmt: skip
    header = "userID,placeID,rating,food_rating,service_rating"
    path = write_csv(folder / "rating_final.csv", header, rows, lineterminator="\r\n")
    return path, undated(expect(LATEST, ratings=(0, 2)))


@layout
def sephora(folder):
    """Sephora Products and Skincare Reviews, on Kaggle (the author is the user). Confirmed."""
    header = ",author_id,rating,is_recommended,helpfulness,total_feedback_count,total_neg_feedback_count,total_pos_feedback_count,submission_time,review_text,review_title,skin_tone,eye_color,skin_type,hair_color,product_id,product_name,brand_name,price_usd"
    rows = []
    for n, x in enumerate(sorted(LATEST, key=lambda x: (x.item.id, -x.unix))):
        up, down, u = x.id % 4, int(x.id % 5 == 0), x.user.id
        rows.append([
            n, 1500000000 + u * 7368787, x.rating, "" if x.id % 9 == 0 else float(x.rating > 3),
            up / (up + down) if up + down else "", up + down, down, up, f"{x.time:%Y-%m-%d}",
            f"Used it for {x.qty + 1} weeks, and it’s {'a keeper' if x.rating > 3 else 'not for me'}.",
            "My thoughts" * (x.id % 2), ["fair", "tan", "lightMedium"][u % 3],
            ["brown", "hazel"][u % 2], ["dry", "oily", "combination", "normal"][u % 4],
            ["black", "blonde", ""][u % 3], f"P{420000 + x.item.id}", x.item.title,
            f"{x.item.category} Lab", x.price,
        ])  # fmt: skip
    return write_csv(folder / "reviews_0-250.csv", header, rows), expect(LATEST, ratings=span())


@layout
def iowa_liquor(folder):
    """Iowa Liquor Sales (the state sells to stores, so the store is the buyer). Confirmed."""
    header = "Invoice/Item Number,Date,Store Number,Store Name,Address,City,Zip Code,Store Location,County Number,County,Category,Category Name,Vendor Number,Vendor Name,Item Number,Item Description,Pack,Bottle Volume (ml),State Bottle Cost,State Bottle Retail,Bottles Sold,Sale (Dollars),Volume Sold (Liters),Volume Sold (Gallons)"
    rows = []
    for x in sorted(SOLD, key=lambda x: code(x.id)):
        u, i = x.user, PRODUCTS.index(x.item)
        rows.append([
            f"INV-{670000 + x.order.id}{x.n + 1:05}", f"{x.time:%m/%d/%Y}", 2200 + u.id,
            f"{u.name} Spirits / {u.city}".upper(), u.street.upper(), u.city.upper(), 50000 + u.id,
            f"POINT (-93.{u.id}17 41.{u.id}42)", 70 + u.id % 4, f"{u.city} County".upper(),
            1011100 + 10000 * (i // 5), x.item.category.upper(), 260 + i % 4,
            f"{'ALDER BIRCH CEDAR ELM'.split()[i % 4]} DISTILLING", 30000 + x.item.id,
            x.item.title.upper(), 12, 750, f2(x.price / 1.5), f2(x.price), 6 * x.qty,
            f2(6 * x.gross), f2(4.5 * x.qty), f2(4.5 * x.qty / 3.785),
        ])  # fmt: skip
    path = write_csv(folder / "Iowa_Liquor_Sales.csv", header, rows)
    return path, expect(revenue="gross", scale=6)


@layout
def tianchi_news(folder):
    """Tianchi's news recommendation contest, the click log (milliseconds). Partly confirmed."""
    header = "user_id,click_article_id,click_timestamp,click_environment,click_deviceGroup,click_os,click_country,click_region,click_referrer_type"
    rows = [[
        199999 - CUSTOMERS.index(x.user), 31 * x.item.id, 1000 * x.unix + 30000 * x.n + x.order.id % 997,
        4, [1, 3][x.user.id % 2], [17, 2][x.user.id % 2], 1, 1 + x.user.id % 27, 1 + x.order.id % 7,
    ] for x in sorted(SOLD, key=lambda x: x.user.id)]  # fmt: skip
    return write_csv(folder / "train_click_log.csv", header, rows), expect()
