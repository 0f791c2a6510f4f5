"""Sixteen real layouts with invented rows: each takes a folder and returns (path, expected)."""

import json
from datetime import timedelta

from layouts.truth import (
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
    guid,
    hour12,
    layout,
    mdy,
    span,
    undated,
    write_csv,
    write_jsonl,
    write_tsv,
    write_xlsx,
)


@layout
def tiktok_shop(folder):
    """TikTok Shop Seller Center, orders export (ids and times end in a tab). Confirmed."""
    header = "Order ID,Order Status,Order Substatus,Cancelation/Return Type,Normal or Pre-order,SKU ID,Seller SKU,Product Name,Variation,Quantity,Sku Quantity of return,SKU Unit Original Price,SKU Subtotal Before Discount,SKU Platform Discount,SKU Seller Discount,SKU Subtotal After Discount,Shipping Fee After Discount,Original Shipping Fee,Shipping Fee Seller Discount,Shipping Fee Platform Discount,Distance Shipping Fee,Distance Fee,Order Refund Amount,Payment platform discount,Buyer Service Fee,Handling Fee,Shipping Insurance,Item Insurance,Order Amount,Created Time,Paid Time,RTS Time,Shipped Time,Delivered Time,Cancelled Time,Cancel By,Cancel Reason,Fulfillment Type,Warehouse Name,Tracking ID,Delivery Option,Shipping Provider Name,Buyer Message,Buyer Username,Recipient,Phone #,Zipcode,Country,Province,Regency and City,Districts,Villages,Detail Address,Additional address information,Payment Method,Weight(kg),Product Category,Package ID,Purchase Channel,Seller Note,Checked Status,Checked Marked by,Tokopedia Invoice Number,Order Channel,Creator Handle"
    rows = []
    for x in reversed(LINES):
        o, u, gone = x.order, x.user, x.cancelled
        made, sent, came = (
            f"{x.time + timedelta(d, 25200):%d/%m/%Y %H:%M:%S}\t" for d in (0, 1, 3)
        )
        status = "Canceled" if gone else "Completed"
        money = [x.price, x.gross, 0, x.discount, x.net, SHIPPING, SHIPPING, 0, 0, 0, 0]
        total = round(10000 * (o.sum("net") + SHIPPING))
        rows.append([
            f"{578 * 10**15 + o.id * 7919}\t", status, status, "Cancel" * gone, "Normal",
            f"{1729 * 10**15 + x.item.id}\t", x.item.sku, x.item.title, "Default", x.qty,
            x.qty * gone, *(round(10000 * m) for m in money), total if gone else "", *[0] * 5,
            total, made, made, *(["\t"] * 3 + [sent] if gone else [sent, sent, came, "\t"]),
            "User" * gone, "No longer needed" * gone, "Fulfillment by seller", "Main",
            "" if gone else f"JX{o.id * 1000003}", "Standard shipping", "J&T Express", "", u.login,
            f"{u.name[0]}***{u.name[-1]}", f"(+62)812*****{u.id % 100:02}", f"{u.zip}\t",
            "Indonesia", "Banten", u.city, "Ci***", "Pa***", "Jl********", "", "QRIS",
            x.qty / 5, x.item.category, f"{115 * 10**16 + o.id}\t", "TikTok", "", "Unchecked",
            "", "", "Product cards", "",
        ])  # fmt: skip
    path = write_csv(folder / "All order-2025-02-28-09_15.csv", header, rows, encoding="utf-8-sig")
    return path, expect(revenue="net", scale=10000)


@layout
def wix(folder):
    """Wix Stores, orders export with a row an item (Total is the whole order's). Confirmed."""
    header = "Order number,Date created,Time,Fulfill by,Total order quantity,Contact email,Note from customer,Additional checkout info,Item,Variant,SKU,Qty,Quantity refunded,Price,Weight,Custom text,Deposit amount,Delivery method,Delivery time,Recipient name,Recipient phone,Recipient company name,Delivery country,Delivery state,Delivery state name,Delivery city,Delivery address,Delivery zip/postal code,Billing name,Billing phone,Billing company name,Billing country,Billing state,Billing state name,Billing city,Billing address,Billing zip/postal code,Payment status,Payment method,Coupon code,Gift card amount,Shipping rate,Total tax,Total,Currency,Refunded amount,Net amount,Additional fees,Fulfillment status,Tracking number,Fulfillment service,Shipping label"
    rows = []
    for x in reversed(LINES):
        o, u, t, gone = x.order, x.user, x.time, x.cancelled
        tax = round(o.sum("gross") * 0.08, 2)
        total = o.sum("gross") + tax + SHIPPING
        address = [u.name, f'"{u.phone}"', "", "USA", "OH", "Ohio", u.city, u.street, f'"{u.zip}"']
        rows.append([
            9000 + o.id, f"{t:%b} {t.day}, {t.year}", f"{hour12(t)}:{t:%M:%S %p}", "",
            o.sum("qty"), u.email, "", "", x.item.title, "", x.item.sku, x.qty, x.qty * gone,
            f2(x.price), 0.5, "", "", "Standard", "3-5 business days", *address, *address,
            "Refunded" if gone else "Paid", "Credit/Debit Cards", "", "0.00", f2(SHIPPING),
            f2(tax), f2(total), "USD", f2(total * gone), f2(0 if gone else total), "0.00",
            "Canceled" if gone else "Fulfilled", "", "", f"{u.name} / {u.street} / {u.city}",
        ])  # fmt: skip
    path = write_csv(folder / "Orders.csv", header, rows, encoding="utf-8-sig")
    return path, expect(revenue="gross")


@layout
def zoho_books(folder):
    """Zoho Books, invoices export (Closed means paid, Void cancelled). Confirmed."""
    header = "Invoice Date,Invoice ID,Invoice Number,Invoice Status,Customer ID,Customer Name,Is Inclusive Tax,Due Date,PurchaseOrder,Currency Code,Exchange Rate,Discount Type,Is Discount Before Tax,Template Name,Entity Discount Percent,SubTotal,Total,Balance,Adjustment,Last Payment Date,Payment Terms,Payment Terms Label,Notes,Entity Discount Amount,Shipping Charge,Sales person,Item Name,Item Desc,Quantity,Discount,Discount Amount,Item Total,Usage unit,Item Price,Product ID,SKU,Billing City,Billing Country,Account,Item Tax,Item Tax %,Item Tax Amount"
    rows, base = [], 3180452 * 10**12
    for x in LINES:
        o, u = x.order, x.user
        status = "Void" if x.cancelled else "Overdue" if o.id > 1074 else "Closed"
        due = f"{x.time + timedelta(15):%Y-%m-%d}"
        rows.append([
            f"{x.time:%Y-%m-%d}", base + o.id * 97, f"INV-{o.id:06}", status, base + u.id, u.name,
            "false", due, "", "USD", "1.00", "item_level", "true", "Standard Template", "0.00",
            f2(o.sum("net")), f2(o.total), f2(o.total * (status == "Overdue")), "0.00",
            due * (status == "Closed"), 15, "Net 15", "Payable by transfer.", "0.000",
            f2(SHIPPING), ["Noor", "Sam"][o.id % 2], x.item.title, "", f2(x.qty), f2(100 * o.off),
            f2(x.discount), f2(x.net), "pcs", f2(x.price), base + x.item.id, x.item.sku, u.city,
            "U.S.A", "Sales", "State Tax", "8.00", f2(x.tax),
        ])  # fmt: skip
    return write_csv(folder / "Invoice.csv", header, rows), expect(revenue="net")


@layout
def lightspeed_vend(folder):
    """Lightspeed Retail X-Series, sales history (a sale, its lines, its payment). From memory."""
    header = "Date,Receipt Number,Line Type,Customer Code,Customer Name,Note,Quantity,Subtotal,Sales Tax,Discount,Loyalty,Total,Paid,Details,Register,User,Status,Sku,AccountCodeSale,AccountCodePurchase"
    rows = []
    for o in reversed(ORDERS):
        u, time, total = o.user, f"{o.time:%Y-%m-%d %H:%M:%S}", round(o.total - SHIPPING, 2)
        rows.append([
            time, o.id, "Sale", f"{u.first}-{code(u.id, n=4).upper()}", u.name, "", o.sum("qty"),
            o.sum("net"), o.sum("tax"), o.sum("discount"), 0, total, "",
            " + ".join(f"{x.qty} X {x.item.title}" for x in o.lines), "Main Register",
            ["noor", "sam"][o.id % 2], "VOIDED" if o.cancelled else "CLOSED", *blank(3),
        ])  # fmt: skip
        rows += [[
            time, o.id, "Sale Line", *blank(3), x.qty, x.net, x.tax, x.discount, 0,
            round(x.net + x.tax, 2), "", x.item.title, *blank(3), x.item.sku, "", "",
        ] for x in o.lines]  # fmt: skip
        rows.append([time, o.id, "Payment", *blank(9), total, "Credit Card", *blank(6)])
    return write_csv(folder / "vend-sales-export.csv", header, rows), expect(revenue="net")


@layout
def bandcamp(folder):
    """Bandcamp, raw sales report (UTF-16; payouts sit among the sales). Partly confirmed."""
    header = "date,paid to,item type,item name,artist,currency,item price,quantity,discount code,sub total,additional fan contribution,seller tax,marketplace tax,shipping,ship from country name,transaction fee,fee type,item total,amount you received,bandcamp transaction id,paypal transaction id,assessed revenue share,collected revenue share,balance of revenue share (USD),change to payout balance,payout balance (USD),net amount,package,option,item url,catalog number,upc,isrc,buyer name,buyer email,buyer phone,buyer note,ship to name,ship to street,ship to city,city,region,country,country code,referrer"

    def when(t):
        return f"{t.month}/{t.day}/{t:%y} {hour12(t)}:{t:%M%p}".lower()

    rows, balance = [], 0
    for o in SOLD_ORDERS:
        for x in o.lines:
            u, fee, share = x.user, round(x.gross * 0.04, 2), round(x.gross * 0.1, 2)
            net, post = x.gross - fee - share, x.item.id % 2
            balance += net
            rows.append([
                when(x.time), "Bandcamp", ["album", "package"][post], x.item.title, "Mill Lane",
                "USD", f2(x.price), x.qty, "", f2(x.gross), "0.00", "", "", "0.00" * post,
                "United States" * post, f2(fee), "creditcard", f2(x.gross), f2(x.gross - fee),
                2 * 10**9 + o.id * 7919, "", f2(share), f2(share), "0.00", f2(net), f2(balance),
                f2(net), ["digital download", "Compact Disc (CD)"][post], "",
                f"https://mill.example.com/album/{x.item.sku.lower()}", x.item.sku, "", "", u.name,
                u.email, "", "", u.name * post, u.street * post, u.city * post, u.city, "Ohio",
                "United States", "US", "Bandcamp search",
            ])  # fmt: skip
        if o.id % 6 == 0:
            rows.append([
                when(o.time + timedelta(hours=5)), "band@example.com", "payout", "", "", "USD",
                *blank(12), f2(balance), 3 * 10**9 + o.id, code(o.id, n=17).upper(), *blank(3),
                f2(-balance), "0.00", *blank(19),
            ])  # fmt: skip
            balance = 0
    path = folder / "20240201-20250228_bandcamp_raw_data_Mill-Lane.csv"
    return write_csv(path, header, rows, encoding="utf-16"), expect(revenue="gross")


@layout
def amplitude(folder):
    """Amplitude, Export API (session starts name no item). From memory."""

    def event(name, x, before, **own):
        time = f"{x.time - timedelta(seconds=before):%Y-%m-%d %H:%M:%S}.{x.id % 1000:03}000"
        return {
            "$insert_id": guid(name, x.id), "amplitude_id": 91 * 10**10 + x.user.id, "app": 412345,
            "city": x.user.city, "client_event_time": time, "client_upload_time": time,
            "country": "United States", "data": {"path": "/2/httpapi"}, "data_type": "event",
            "device_family": "Mac", "device_id": guid("device", x.user.id, x.order.id % 2),
            "event_id": x.id, "event_properties": own, "event_time": time, "event_type": name,
            "group_properties": {}, "groups": {}, "language": "English",
            "library": "amplitude-ts/2.11.0", "os_name": "Firefox", "paying": None,
            "platform": "Web", "processed_time": time, "server_received_time": time,
            "server_upload_time": time, "session_id": (x.unix - 600) * 1000,
            "user_id": f"user-{x.user.id}", "user_properties": {"plan": "free"},
            "uuid": guid("row", name, x.id),
        }  # fmt: skip

    records = [event("session_start", x, 600) for x in LINES if not x.n]
    for x in LINES:
        song = {"Song ID": x.item.sku, "Song Title": x.item.title, "Genre": x.item.category}
        records.append(event("Play Song", x, -200 * x.n, **song, Duration=150 + x.item.id % 90))
    records.sort(key=lambda record: record["event_time"])
    return write_jsonl(folder / "412345_2025-02-28_9#0.json", records), expect(LINES)


@layout
def tautulli(folder):
    """Tautulli, the Plex history as its API gives it (rating_key is the item). From memory."""
    rows = [{
        "reference_id": x.id, "row_id": x.id, "id": x.id, "date": x.unix + 3000 * x.n,
        "started": x.unix + 3000 * x.n, "stopped": x.unix + 3000 * x.n + 550 * x.rating,
        "duration": 550 * x.rating, "play_duration": 550 * x.rating, "paused_counter": 0,
        "user_id": 8000000 + x.user.id, "user": x.user.login, "friendly_name": x.user.name,
        "platform": "Roku", "product": "Plex for Roku", "player": "Den",
        "ip_address": f"192.0.2.{x.user.id % 250}", "live": 0, "machine_id": code(x.user.id),
        "location": "wan", "secure": 1, "relayed": 0, "media_type": "movie",
        "rating_key": x.item.id, "parent_rating_key": "", "grandparent_rating_key": "",
        "full_title": x.item.title, "title": x.item.title, "parent_title": "",
        "grandparent_title": "", "original_title": "", "year": 1980 + x.item.id % 40,
        "media_index": "", "parent_media_index": "",
        "thumb": f"/library/metadata/{x.item.id}/thumb/1700000000",
        "originally_available_at": f"{1980 + x.item.id % 40}-05-17",
        "guid": f"plex://movie/{code(x.item.id, n=24)}", "transcode_decision": "direct play",
        "percent_complete": 20 * x.rating - x.id % 7, "watched_status": (x.rating - 1) / 4,
        "group_count": 1, "group_ids": str(x.id), "state": None, "session_key": None,
    } for x in reversed(SOLD)]  # fmt: skip
    data = {"recordsFiltered": len(rows), "recordsTotal": len(rows), "data": rows, "draw": 1}
    path = folder / "get_history.json"
    path.write_text(json.dumps({"response": {"result": "success", "message": None, "data": data}}))
    return path, expect()


@layout
def pizza_place(folder):
    """Maven Analytics, Pizza Place Sales (joined; no customer, so an order is a user). Confirmed."""
    kind = {p: p.title.split()[0].lower() for p in PRODUCTS}
    pizza = {p: f"{kind[p]}_{'sml'[p.id % 3]}" for p in PRODUCTS}
    crlf = {"lineterminator": "\r\n"}
    rows = [[n, x.order.id - 1000, pizza[x.item], x.qty] for n, x in enumerate(SOLD, 1)]
    header = "order_details_id,order_id,pizza_id,quantity"
    write_csv(folder / "order_details.csv", header, rows, **crlf)
    rows = [[o.id - 1000, f"{o.time:%Y-%m-%d}", f"{o.time:%H:%M:%S}"] for o in SOLD_ORDERS]
    write_csv(folder / "orders.csv", "order_id,date,time", rows, **crlf)
    rows = [[pizza[p], kind[p], "SML"[p.id % 3], f"{p.price:g}"] for p in PRODUCTS]
    write_csv(folder / "pizzas.csv", "pizza_id,pizza_type_id,size,price", rows, **crlf)
    rows = [[kind[p], f"The {p.title} Pizza", p.category, "Leeks, Baker’s Salt"] for p in PRODUCTS]
    header = "pizza_type_id,name,category,ingredients"
    write_csv(folder / "pizza_types.csv", header, rows, encoding="cp1252", **crlf)
    return folder, expect(revenue="gross", users=len(SOLD_ORDERS))


@layout
def taste_profile(folder):
    """Million Song Dataset, Taste Profile (no header; play counts, not ratings). From memory."""
    rows = [[
        code(x.user.id, n=40), f"SO{code(x.item.id, n=16).upper()}",
        [1, 1, 1, 2, 1, 3, 1, 5, 2, 14, 1][x.id % 11] * (x.qty if x.id % 4 == 0 else 1),
    ] for x in LATEST]  # fmt: skip
    return write_tsv(folder / "train_triplets.txt", None, sorted(rows)), undated(expect(LATEST))


@layout
def armut(folder):
    """Armut, a Turkish services marketplace's purchases, on Kaggle. Confirmed."""
    rows = [[
        x.user.id, PRODUCTS.index(x.item), PRODUCTS.index(x.item) // 5,
        f"{x.time + timedelta(minutes=x.n):%Y-%m-%d %H:%M}:00",
    ] for x in SOLD]  # fmt: skip
    header = "UserId,ServiceId,CategoryId,CreateDate"
    return write_csv(folder / "armut_data.csv", header, rows), expect()


@layout
def chaoyang_pharmacy(folder):
    """A Chinese pharmacy's sales, a much used teaching workbook (the card is the user). Confirmed."""
    header = "购药时间,社保卡号,商品编码,商品名称,销售数量,应收金额,实收金额"
    rows = [[
        f"{x.time:%Y-%m-%d} 星期{'一二三四五六日'[x.time.weekday()]}", f"00{x.user.id * 4001}28",
        str(230000 + x.item.id), f"{x.item.title}片", x.qty, x.gross, x.net,
    ] for x in sorted(SOLD, key=lambda x: x.item.id)]  # fmt: skip
    path = write_xlsx(folder / "朝阳医院2018年销售数据.xlsx", "Sheet1", header, rows)
    return path, expect(revenue="net")


@layout
def retail_transactions(folder):
    """Retail Transaction Data, on Kaggle (names no item). Confirmed."""
    orders = sorted(SOLD_ORDERS, key=lambda o: code(o.id))
    rows = [[f"CS{1000 + o.user.id}", f"{o.time:%d-%b-%y}", round(o.sum("net"))] for o in orders]
    header = "customer_id,trans_date,tran_amount"
    path = write_csv(folder / "Retail_Data_Transactions.csv", header, rows, lineterminator="\r\n")
    return path, expect(events=len(rows), items=0) | {"revenue": sum(row[2] for row in rows)}


@layout
def sample_sales(folder):
    """Sample Sales Data, on Kaggle (Latin-1; PRICEEACH stops at 100, SALES does not). Confirmed."""
    header = "ORDERNUMBER,QUANTITYORDERED,PRICEEACH,ORDERLINENUMBER,SALES,ORDERDATE,STATUS,QTR_ID,MONTH_ID,YEAR_ID,PRODUCTLINE,MSRP,PRODUCTCODE,CUSTOMERNAME,PHONE,ADDRESSLINE1,ADDRESSLINE2,CITY,STATE,POSTALCODE,COUNTRY,TERRITORY,CONTACTLASTNAME,CONTACTFIRSTNAME,DEALSIZE"
    rows = []
    for x in sorted(LINES, key=lambda x: x.item.id):
        u, t = x.user, x.time
        status = "Cancelled" if x.cancelled else "In Process" if x.order.id > 1076 else "Shipped"
        rows.append([
            9100 + x.order.id, 10 * x.qty, f"{min(x.price, 100):g}", x.n + 1, f"{10 * x.gross:g}",
            f"{mdy(t)} 0:00", status, (t.month + 2) // 3, t.month, t.year, x.item.category,
            round(x.price * 1.1), f"S18_{x.item.id}", f"{u.name} Gifts, Ltd.", u.phone,
            f"{u.id % 97}, allée du Moulin", "", u.city, "", u.zip, "France", "EMEA", u.last,
            u.first, "Small" if x.gross < 300 else "Medium" if x.gross < 700 else "Large",
        ])  # fmt: skip
    path = folder / "sales_data_sample.csv"
    write_csv(path, header, rows, encoding="latin-1", lineterminator="\r\n")
    return path, expect(revenue="gross", scale=10)


@layout
def uci_clickstream(folder):
    """UCI, Clickstream Data for Online Shopping (order counts a session's clicks). Confirmed."""
    header = "year;month;day;order;country;session ID;page 1 (main category);page 2 (clothing model);colour;location;model photography;price;price 2;page"
    rows = []
    for x in SOLD:
        i, t = PRODUCTS.index(x.item), x.time
        rows.append([
            t.year, t.month, t.day, x.n + 1, [29, 29, 9][x.user.id % 3], x.order.id - 1000,
            1 + i // 5, f"{'ABC'[i // 5]}{1 + i % 5}", 1 + i % 14, 1 + i % 6, 1 + i % 2,
            round(x.price), 1 + (x.price < 20), 1 + i % 3,
        ])  # fmt: skip
    path = write_csv(folder / "e-shop clothing 2008.csv", header, rows, ";", lineterminator="\r\n")
    return path, expect(users=len(SOLD_ORDERS))


@layout
def x5_retailhero(folder):
    """X5 RetailHero, purchases (purchase_sum is the whole receipt's). Confirmed."""
    header = "client_id,transaction_id,transaction_datetime,regular_points_received,express_points_received,regular_points_spent,express_points_spent,purchase_sum,store_id,product_id,product_quantity,trn_sum_from_iss,trn_sum_from_red"
    rows = [[
        code(x.user.id, n=10), code("receipt", x.order.id, n=10), f"{x.time:%Y-%m-%d %H:%M:%S}",
        round(x.order.sum("gross") / 10, 1), 0.0, 0.0, 0.0, 10 * x.order.sum("gross"),
        code(x.user.city, n=10), code(x.item.id, n=10), float(x.qty), 10 * x.gross, "",
    ] for x in sorted(SOLD, key=lambda x: code(x.user.id))]  # fmt: skip
    return write_csv(folder / "purchases.csv", header, rows), expect(revenue="gross", scale=10)


@layout
def boardgamegeek(folder):
    """BoardGameGeek Reviews, on Kaggle (ID and name are the game's). Confirmed."""
    rows = [[
        n, x.user.login, 2.0 * x.rating, "" if x.id % 3 else f"Best with {x.qty}, I think.",
        x.item.id, x.item.title,
    ] for n, x in enumerate(sorted(LATEST, key=lambda x: (x.item.id, -x.rating)))]  # fmt: skip
    path = write_csv(folder / "bgg-19m-reviews.csv", ",user,rating,comment,ID,name", rows)
    return path, undated(expect(LATEST, ratings=span(scale=2)))
