"""Sixteen real layouts with invented rows: each takes a folder and returns (path, expected)."""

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
    guid,
    layout,
    span,
    undated,
    write_csv,
    write_xlsx,
)


@layout
def lazada(folder):
    """Lazada Seller Center, orders export (a row a unit, so one of each is bought). Confirmed."""
    header = "orderItemId,orderType,Guarantee,deliveryType,lazadaId,sellerSku,lazadaSku,wareHouse,createTime,updateTime,rtsSla,ttsSla,orderNumber,invoiceRequired,invoiceNumber,deliveredDate,customerName,customerEmail,nationalRegistrationNumber,shippingName,shippingAddress,shippingAddress2,shippingAddress3,shippingAddress4,shippingAddress5,shippingPhone,shippingPhone2,shippingCity,shippingPostCode,shippingCountry,shippingRegion,billingName,billingAddr,billingAddr2,billingAddr3,billingAddr4,billingAddr5,billingPhone,billingPhone2,billingCity,billingPostCode,billingCountry,taxCode,branchNumber,taxInvoiceRequested,payMethod,paidPrice,unitPrice,sellerDiscountTotal,platformDiscountTotal,shippingFee,walletCredit,itemName,variation,cdShippingProvider,shippingProvider,shipmentTypeName,shippingProviderType,cdTrackingCode,trackingCode,trackingUrl,shippingProviderFM,trackingCodeFM,trackingUrlFM,promisedShippingTime,premium,status,buyerFailedDeliveryReturnInitiator,buyerFailedDeliveryReason,buyerFailedDeliveryDetail,buyerFailedDeliveryUserName,bundleId,semiManaged,flexibleDeliveryTime,bundleDiscount,refundAmount,sellerNote"
    rows, revenue = [], 0
    for x in reversed(LINES):
        o, u, gone, paid = x.order, x.user, x.cancelled, round(x.net / x.qty, 2)
        made, due, came = (f"{x.time + timedelta(d, 28800):%d %b %Y %H:%M}" for d in (0, 2, 4))
        address = [u.name, u.street, "", "Johor", u.city, u.zip, u.phone, "", u.city, u.zip]
        revenue += 0 if gone else paid
        rows.append([
            str(43 * 10**13 + x.id), "Normal", "", "standard", str(29 * 10**8 + x.item.id),
            x.item.sku, f"{29 * 10**8 + x.item.id}_MY-{x.item.id * 3000017}", "dropshipping", made,
            made if gone else came, due, due, str(42 * 10**13 + o.id), "false", "",
            "" if gone else came, u.name, "", "", *address, "Malaysia", "", *address, "Malaysia",
            "", "", "false", ["COD", "MIXEDCARD"][o.id % 2], f2(paid), f2(x.price),
            f2(paid - x.price) if o.off else "", "", "0.00", "0.00", x.item.title, "", "",
            "LEX MY", "Dropshipping", "standard", "", "" if gone else f"MYMP{o.id * 900001}",
            *blank(6), "canceled" if gone else ["confirmed", "delivered"][o.id > 1075],
            "buyer-cancel" * gone, "Change of mind" * gone, *blank(3), "false", "", "",
            f2(paid) * gone, "",
        ])  # fmt: skip
    path = write_xlsx(folder / f"{code('lazada')}.xlsx", "sheet1", header, rows)
    return path, expect() | {"revenue": round(revenue, 2)}


@layout
def poshmark(folder):
    """Poshmark, sales activity report (notes above the header; one piece an order). Confirmed."""
    header = "Listing Date,Order Date,SKU,Order Id,Listing Title,Department,Category,Subcategory,Brand,Color,Size,Bundle Order?,Offer Order,NWT,Cost Price,Order Price,Lowest Set Price,Seller Shipping Discount,Upgraded Shipping Label Fee,Packaging Fee,Your Earnings,Buyer State,Buyer Zip Code,Buyer Username,Sales Tax (Paid by Buyer),Notes,Other Info"
    rows = [[
        f"01/{1 + x.item.id % 28:02}/2024", f"{x.time:%m/%d/%Y}", x.item.sku, code(x.id, n=24),
        x.item.title, "Home", x.item.category, "", "Millco", "Green", "OS", "N",
        "NY"[bool(x.discount)], "Y", f"${x.price / 3:.2f}", f"${x.price:.2f}", "", "$0.00", "$0.00",
        "$0.00", f"${x.price - max(2.95, x.price / 5):.2f}", "OH", x.user.zip, x.user.login,
        f"${x.price * 0.08:.2f}", "", "",
    ] for x in SOLD]  # fmt: skip
    above = [
        "Poshmark Sales Report",
        "02/01/2024 - 02/28/2025",
        "Seller: mill_lane",
        '""',
        "Notes:",
    ]
    above += [f'"** Remark {n}, on how amounts are shown."' for n in range(1, 7)] + ['""']
    path = write_csv(folder / "sales_activity_report.csv", header, rows, above=above)
    return path, expect(revenue="price")


@layout
def eventbrite(folder):
    """Eventbrite, orders of all events (the event is the item; no fee is passed on). From memory."""
    header = "Order ID,Order date,Buyer first name,Buyer last name,Buyer email,Phone number,Purchaser city,Purchaser state,Purchaser country,Billing zip code,Billing country,Event name,Event ID,Event start date,Event start time,Event timezone,Event location,Ticket quantity,Add-ons quantity,Currency,Payment status,Payment type,Payment details,Gross sales,Eventbrite service fee,Eventbrite payment processing fee,Eventbrite tax,Organizer tax,Royalty,Ticket revenue,Add-ons revenue,Ticket + add-ons revenue,Net sales,Guest"
    rows = []
    for x in SOLD:
        u, fees = x.user, [round(x.gross * 0.037, 2), round(x.gross * 0.029, 2)]
        rows.append([
            9 * 10**9 + x.id * 31, f"{x.time + timedelta(minutes=4 * x.n):%Y-%m-%d %H:%M:%S}",
            u.first, u.last, u.email, "", u.city, "OH", "US", u.zip, "US",
            f"Make a {x.item.title}", 8 * 10**11 + x.item.id, f"2025-03-{1 + x.item.id % 28:02}",
            "18:30:00", "America/New_York", "The Mill", x.qty, 0, "USD", "Eventbrite Completed",
            "Credit card", "Visa", f2(x.gross), *map(f2, fees), "0.00", "0.00", "0.00", f2(x.gross),
            "0.00", f2(x.gross), f2(x.gross - sum(fees)), "No",
        ])  # fmt: skip
    added = {17, 18, *range(23, 33)}
    sums = [f2(sum(float(row[i]) for row in rows)) if i in added else "" for i in range(1, 34)]
    path = folder / "Orders_4821307_20250228_091502.csv"
    return write_csv(path, header, [*rows, ["TOTALS", *sums]]), expect(revenue="gross")


@layout
def prestashop(folder):
    """PrestaShop, the order list's export (names no item; customers by initial). From memory."""
    header = "ID;Reference;New client;Delivery;Customer;Total;Payment;Status;Date"
    first = {o.user: o for o in reversed(ORDERS)}
    rows = [[
        o.id, code(o.id, n=9).translate(str.maketrans("0123456789", "ghijklmnop")).upper(),
        int(first[o.user] is o), "Ireland", f"{o.user.first[0]}. {o.user.last}",
        f"€{o.total:,.2f}", ["Bank transfer", "PayPal"][o.id % 2],
        (["Canceled", "Refunded", "Payment error"] if o.cancelled
         else ["Delivered", "Shipped", "Payment accepted"])[o.id % 3],
        f"{o.time:%Y-%m-%d %H:%M:%S}",
    ] for o in reversed(ORDERS)]  # fmt: skip
    path = write_csv(folder / "order_2025-02-28_091502.csv", header, rows, ";")
    revenue = round(sum(o.total for o in SOLD_ORDERS), 2)
    return path, expect(events=len(SOLD_ORDERS), items=0) | {"revenue": revenue}


@layout
def clover(folder):
    """Clover POS, line items export (a row a unit; each order is a user). From memory."""
    header = "Line Item Date,Order Employee ID,Order Employee Name,Order Employee Custom ID,Item ID,Item Product Code,Item SKU,Order ID,Item Name,Currency,Per Unit Quantity,Item Unit,Item Revenue,Modifiers,Modifiers Revenue,Total Revenue,Discounts,Total Discount,Order Discounts,Order Discount Proportion,Item Total,Item Tax Rate,Item Fee,Tax Amount,Item Total with Tax/Fee Amount,Refunded,Exchanged,Order Payment State"
    rows = []
    for x in reversed(LINES):
        o, t, paid = x.order, x.time, round(x.net / x.qty, 2)
        tax = round(paid * 0.08, 2)
        rows.append([
            f"{t:%d-%b-%Y %I:%M %p} {'EDT' if 3 < t.month < 11 else 'EST'}",
            code("staff", o.id % 2, n=13).upper(), ["Noor Hale", "Sam Reed"][o.id % 2], "",
            code(x.item.id, n=13).upper(), "", x.item.sku, code(o.id, n=13).upper(), x.item.title,
            "USD", "", "", f2(x.price), "", "", f2(x.price), "10% Off" if o.off else "",
            f2(paid - x.price), "", "0.00", f2(paid), 0.08, "", f2(tax), f2(paid + tax),
            str(x.cancelled).lower(), "false", "Refunded" if x.cancelled else "Paid",
        ])  # fmt: skip
    path = write_csv(folder / "LineItemsExport-20250228_0915_EST.csv", header, rows)
    revenue = round(sum(round(x.net / x.qty, 2) for x in SOLD), 2)
    return path, expect(users=len(SOLD_ORDERS)) | {"revenue": revenue}


@layout
def snowplow(folder):
    """Snowplow, a query on atomic.events (only transaction_item rows name an item). From memory."""
    header = "app_id,platform,etl_tstamp,collector_tstamp,dvce_created_tstamp,event,event_id,user_id,user_ipaddress,domain_userid,domain_sessionidx,network_userid,geo_country,page_url,page_title,tr_orderid,tr_affiliation,tr_total,tr_tax,tr_shipping,ti_orderid,ti_sku,ti_name,ti_category,ti_price,ti_quantity,domain_sessionid,derived_tstamp,event_name"
    rows = []
    for o in SOLD_ORDERS:
        u, gross, time = o.user, o.sum("gross"), f"{o.time:%Y-%m-%d %H:%M:%S}.{o.id % 1000:03}"
        events = [("page_view", blank(11))]
        events += [("transaction", [o.id, "web", f2(gross + SHIPPING), 0, SHIPPING, *blank(6)])]
        events += [(
            "transaction_item",
            [*blank(5), o.id, x.item.sku, x.item.title, x.item.category, f2(x.price), x.qty],
        ) for x in o.lines]  # fmt: skip
        visit = sum(p.user is u and p.id <= o.id for p in SOLD_ORDERS)
        rows += [[
            "shop", "web", time, time, time, name, guid(o.id, n), f"u{u.id}", "192.0.2.x",
            guid(u.id), visit, guid("net", u.id), "GB", "https://example.com/thanks",
            "Thank you" * (name == "page_view"), *own, guid(o.id), time, name,
        ] for n, (name, own) in enumerate(events)]  # fmt: skip
    return write_csv(folder / "events.csv", header, rows), expect(revenue="gross")


@layout
def youtube_history(folder):
    """YouTube, Google Takeout's watch history (one person's; each watch counts). From memory."""
    records = [{
        "header": "YouTube", "title": f"Watched Making a {x.item.title}",
        "titleUrl": f"https://www.youtube.com/watch?v={code(x.item.id, n=11)}",
        "subtitles": [{
            "name": f"{x.item.category} Hour",
            "url": f"https://www.youtube.com/channel/UC{code(x.item.category, n=22)}",
        }],
        "time": f"{x.time + timedelta(minutes=9 * x.n):%Y-%m-%dT%H:%M:%S}.{x.id % 1000:03}Z",
        "products": ["YouTube"], "activityControls": ["YouTube watch history"],
    } for x in reversed(SOLD)]  # fmt: skip
    path = folder / "watch-history.json"
    path.write_text(json.dumps(records, indent=2).replace("=", "\\u003d"))
    return path, expect(users=1)


@layout
def sakila(folder):
    """Sakila, one CSV a table (joined; a rental names a copy, the copy a film). Partly confirmed."""
    stamp = "2025-02-28 09:15:02"

    def at(x, days=0):
        return f"{x.time + timedelta(days, 60 * x.n):%Y-%m-%d %H:%M:%S}"

    header = "rental_id,rental_date,inventory_id,customer_id,return_date,staff_id,last_update"
    rows = [[
        x.id, at(x), 1 + 3 * PRODUCTS.index(x.item) + x.id % 3, x.user.id, at(x, x.qty),
        1 + x.order.id % 2, stamp,
    ] for x in SOLD]  # fmt: skip
    write_csv(folder / "rental.csv", header, rows)
    header = "payment_id,customer_id,staff_id,rental_id,amount,payment_date,last_update"
    rows = [
        [n, x.user.id, 1 + x.order.id % 2, x.id, f2(x.price), at(x), stamp]
        for n, x in enumerate(sorted(SOLD, key=lambda x: x.user.id), 1)
    ]
    write_csv(folder / "payment.csv", header, rows)
    rows = [[1 + n, 1 + n // 3, 1 + n % 2, stamp] for n in range(3 * len(PRODUCTS))]
    write_csv(folder / "inventory.csv", "inventory_id,film_id,store_id,last_update", rows)
    header = "film_id,title,description,release_year,language_id,original_language_id,rental_duration,rental_rate,length,replacement_cost,rating,special_features,last_update"
    rows = [[
        n, p.title.upper(), f"A slow film set in a {p.category}", 2006, 1, "", 4 + n % 3,
        f2(p.price), 80 + 3 * n, f2(4 * p.price), ["G", "PG", "R"][n % 3], "Trailers,Commentaries",
        stamp,
    ] for n, p in enumerate(PRODUCTS, 1)]  # fmt: skip
    write_csv(folder / "film.csv", header, rows)
    header = "customer_id,store_id,first_name,last_name,email,address_id,active,create_date,last_update"  # fmt: skip
    rows = [[
        u.id, 1 + u.id % 2, u.first.upper(), u.last.upper(), u.email, u.id + 4, 1,
        "2024-01-14 22:00:00", stamp,
    ] for u in CUSTOMERS]  # fmt: skip
    write_csv(folder / "customer.csv", header, rows)
    rows = [[actor, n, stamp] for actor in range(1, 21) for n in range(1 + actor % 4, 16, 4)]
    write_csv(folder / "film_actor.csv", "actor_id,film_id,last_update", rows)
    return folder, expect(revenue="price")


@layout
def ciao_dvd(folder):
    """CiaoDVD, from LibRec (no header: user, film, genre, review, rating, date). Confirmed."""
    number = {}
    rows = [[
        number.setdefault(x.user, len(number) + 1), 1 + PRODUCTS.index(x.item),
        1 + PRODUCTS.index(x.item) // 5, n, x.rating, f"{x.time:%Y-%m-%d}",
    ] for n, x in enumerate(sorted(LATEST, key=lambda x: x.item.id), 1)]  # fmt: skip
    return write_csv(folder / "movie-ratings.txt", None, rows), expect(LATEST, ratings=span())


@layout
def dacon_online_sales(folder):
    """DACON, e-commerce customer segmentation (Korean; the amount is a unit's). From memory."""
    header = "고객ID,거래ID,거래날짜,제품ID,제품카테고리,수량,평균금액,배송료,쿠폰상태"
    rows = [[
        f"USER_{x.user.id:04}", f"Transaction_{x.order.id - 1001:04}", f"{x.time:%Y-%m-%d}",
        f"Product_{x.item.id - 5000:04}", x.item.category, x.qty, x.price, SHIPPING,
        ["Used", "Not Used", "Clicked"][x.id % 3],
    ] for x in SOLD]  # fmt: skip
    return write_csv(folder / "Onlinesales_info.csv", header, rows), expect(revenue="gross")


@layout
def rfm_orders(folder):
    """The sample orders of the RFM-analysis tutorial (names no item). From memory."""
    rows = [
        [f"{o.time.month}/{o.time.day}/{o.time:%y}", f"CA-{o.time.year}-{100000 + o.id * 7}",
         o.user.name, round(o.sum("net"))]
        for o in sorted(SOLD_ORDERS, key=lambda o: code(o.id))
    ]  # fmt: skip
    path = write_csv(folder / "sample-orders.csv", "order_date,order_id,customer,grand_total", rows)
    return path, expect(events=len(rows), items=0) | {"revenue": sum(row[3] for row in rows)}


@layout
def sprocket_central(folder):
    """KPMG's Sprocket Central transactions (a note above the header; no quantity). Confirmed."""
    header = "transaction_id,product_id,customer_id,transaction_date,online_order,order_status,brand,product_line,product_class,product_size,list_price,standard_cost,product_first_sold_date"
    rows = [[
        n, 6 * PRODUCTS.index(x.item), x.user.id, x.time.date(),
        bool(x.order.id % 2) if x.id % 45 else "", "Cancelled" if x.cancelled else "Approved",
        ["Millco", "Varga Cycles"][x.item.id % 2], ["Standard", "Road", "Touring"][x.item.id % 3],
        "medium", "large", x.price, round(x.price * 0.45, 2), 33000 + x.item.id,
    ] for n, x in enumerate(sorted(LINES, key=lambda x: code(x.id)), 1)]  # fmt: skip
    path = folder / "KPMG_VI_New_raw_data_update_final.xlsx"
    write_xlsx(path, "Transactions", header, rows, ["Note: made-up figures, for training only."])
    return path, expect(revenue="price")


@layout
def black_friday(folder):
    """Black Friday Sales, on Kaggle (Purchase is an amount; no date). Confirmed."""
    header = "User_ID,Product_ID,Gender,Age,Occupation,City_Category,Stay_In_Current_City_Years,Marital_Status,Product_Category_1,Product_Category_2,Product_Category_3,Purchase"
    rows = [[
        1000000 + x.user.id, f"P00{x.item.id}42", "FM"[x.user.id % 2],
        ["0-17", "26-35", "36-45", "55+"][x.user.id % 4], x.user.id % 20, "ABC"[x.user.id % 3],
        ["0", "1", "2", "3", "4+"][x.user.id % 5], x.user.id // 2 % 2, 1 + x.item.id % 8,
        x.item.id % 3 * 6 or "", 14 if x.item.id % 3 == 2 else "", round(100 * x.net),
    ] for x in sorted(LATEST, key=lambda x: x.user.id)]  # fmt: skip
    path = write_csv(folder / "train.csv", header, rows)
    return path, undated(expect(LATEST, revenue="net", scale=100))


@layout
def bread_basket(folder):
    """The Bread Basket, on Kaggle (no customer, so each transaction is a user). Confirmed."""
    rows = [[
        x.order.id - 1000, x.item.title, f"{x.time:%d-%m-%Y %H:%M}",
        ["morning", "afternoon"][x.time.hour > 11], ["weekday", "weekend"][x.time.weekday() > 4],
    ] for x in SOLD]  # fmt: skip
    header = "Transaction,Item,date_time,period_day,weekday_weekend"
    return write_csv(folder / "bread basket.csv", header, rows), expect(users=len(SOLD_ORDERS))


@layout
def foodhub(folder):
    """NYC Restaurants food orders, on Kaggle (the restaurant is the item; no date). Confirmed."""
    header = "order_id,customer_id,restaurant_name,cuisine_type,cost_of_the_order,day_of_the_week,rating,food_preparation_time,delivery_time"
    rated = [x for x in LATEST if x.rating > 2]
    rows = [[
        1400000 + x.id, x.user.id * 211, f"The {x.item.title}",
        ["Thai", "Italian", "Korean"][x.item.id % 3], x.net,
        ["Weekday", "Weekend"][x.time.weekday() > 4], x.rating if x in rated else "Not given",
        20 + x.id % 16, 15 + x.id % 19,
    ] for x in sorted(LATEST, key=lambda x: code(x.id))]  # fmt: skip
    path = write_csv(folder / "food_order.csv", header, rows)
    return path, undated(expect(LATEST, revenue="net", ratings=span(rated)))


@layout
def best_buy(folder):
    """Best Buy's mobile search clicks, ACM hackathon on Kaggle. From memory."""
    rows = [[
        code(x.user.id, n=40), 2000000 + x.item.id * 97,
        f"abcat0{7 + PRODUCTS.index(x.item) // 5}01002", x.item.title.split()[x.id % 2].lower(),
        *(f"{x.time + timedelta(seconds=90 * x.n + s):%Y-%m-%d %H:%M:%S}.{x.id * s % 997}"
          for s in (41, 3)),
    ] for x in SOLD]  # fmt: skip
    header = "user,sku,category,query,click_time,query_time"
    return write_csv(folder / "train.csv", header, sorted(rows)), expect()
