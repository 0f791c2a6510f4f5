"""Sixteen real layouts with invented rows: each takes a folder and returns (path, expected)."""

import json
from datetime import timedelta

import polars as pl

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
    write_xlsx,
)


@layout
def mercado_libre(folder):
    """Mercado Libre Chile, sales (a package's own row has its buyer and its sums). Confirmed."""
    header = "# de venta,Fecha de venta,Estado,Descripción del estado,Paquete de varios productos,Pertenece a un kit,Unidades,Ingresos por productos (CLP),Cargo por venta e impuestos (CLP),Ingresos por envío (CLP),Costos de envío (CLP),Anulaciones y reembolsos (CLP),Total (CLP),Mes de facturación de tus cargos,Venta por publicidad,SKU,# de publicación,Canal de venta,Título de la publicación,Variante,Precio unitario de venta de la publicación (CLP),Tipo de publicación,Factura adjunta,Datos personales o de empresa,Tipo y número de documento,Dirección,Tipo de contribuyente,Actividad económica,Comprador,Negocio,Cédula,Domicilio,Comuna,Estado,Código postal,País,Forma de entrega,Fecha en camino,Fecha entregado,Transportista,Número de seguimiento,URL de seguimiento,Unidades,Forma de entrega,Fecha en camino,Fecha entregado,Transportista,Número de seguimiento,URL de seguimiento,Revisado por Mercado Libre,Fecha de revisión,Dinero a favor,Resultado,Destino,Motivo del resultado,Unidades,Reclamo abierto,Reclamo cerrado,Con mediación"
    months = "- enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre".split()  # fmt: skip
    rows, base = [], 2 * 10**15
    for o in reversed(ORDERS):
        u, t, several, gone = o.user, o.time, len(o.lines) > 1, o.cancelled
        when = f"{t.day} de {months[t.month]} de {t.year} {t:%H:%M} hs."
        later = [t + timedelta(d) for d in (1, 2)]
        legs = blank(2) if gone else [f"{d.day} de {months[d.month]} | {d:%H:%M}" for d in later]
        state = ["Cancelada por el comprador", ""] if gone else ["Entregado", "Llegó a destino"]
        gross = round(1000 * o.sum("gross"))
        fee, rut = round(gross * 0.14), str(150000000 + u.id * 911)
        money = [gross, -fee, 4500, -4500, fee - gross if gone else "", 0 if gone else gross - fee]
        money.append(f"{months[t.month]} {t.year}")
        buyer = [
            "Factura adjunta", u.name, f"RUT {rut}", u.street, "", "", u.name, "No", rut, u.street,
            u.city, "Maule", "", "Chile", "Correo y puntos de despacho", *legs, "MercadoEnvios",
            guid(o.id), *blank(15), "No", "", "No",
        ]  # fmt: skip
        if several:
            rows.append([
                str(base + o.id), when, f"Paquete de {len(o.lines)} productos", *blank(4), *money,
                *blank(8), *buyer,
            ])  # fmt: skip
        rows += [[
            str(base + x.id), when, *state, "Sí" if several else "No", "No", x.qty,
            *(blank(7) if several else money), "", x.item.sku, f"MLC{10**9 + x.item.id}",
            "Mercado Libre", x.item.title, "", round(1000 * x.price), "Clásica",
            *(blank(37) if several else buyer),
        ] for x in o.lines]  # fmt: skip
    above = ["", "Reporte de tus ventas.", "", "Ventas al 28 de febrero de 2025", "Ventas"]
    path = folder / "20250228_Ventas_CL_Mercado_Libre_y_Mercado_Shops_2025-02-28_09-15hs.xlsx"
    return write_xlsx(path, "Ventas CL", header, rows, above), expect(revenue="gross", scale=1000)


@layout
def depop(folder):
    """Depop, sales download (one piece a row; a refund shows only as an amount). Confirmed."""
    header = "Date of sale,Time of sale,Date of listing,Bundle,Bundle - amount of items,Buyer,Brand,Description,Size,Item price,Buyer shipping cost,Total,USPS Cost,Depop fee,Depop Payments fee,Buyer Marketplace Fee,Boosting fee,Payment type,Estimated payout date,Payout arrival date,Category,Name,Address Line 1,Address Line 2,City,State,Post Code,Country,US Sales tax,Refunded to buyer amount,Fees refunded to seller"
    rows, dash = [], '="-"'
    for x in LINES:
        u, t, tax = x.user, x.time + timedelta(minutes=7 * x.n), round(x.price * 0.08, 2)
        total = x.price + SHIPPING + tax
        fee, paid = f"${0.45 + total * 0.033:.2f}", f"{t + timedelta(5):%m/%d/%Y}"
        rows.append([
            f"{t:%m/%d/%Y}", f"{hour12(t)}:{t:%M %p}", f"01/{1 + x.item.id % 28:02}/2024", "No",
            "N/A", u.login, "Other", f"{x.item.title}\n\nBarely used. #vintage", "One size",
            f"${x.price:.2f}", f"${SHIPPING:.2f}", f"${total:.2f}", f"${SHIPPING:.2f}", dash, fee,
            "N/A", "N/A", "STRIPE", paid, paid, x.item.category, u.name, u.street, "", u.city,
            "OH", u.zip, "US", f"${tax:.2f}", *([f"${total:.2f}", fee] if x.cancelled else [dash] * 2),
        ])  # fmt: skip
    return write_csv(folder / "02_01_2024 - 02_28_2025.csv", header, rows), expect(revenue="price")


@layout
def bigcommerce(folder):
    """BigCommerce, default orders export (an order's lines share one cell). From memory."""
    header = "Order ID,Customer ID,Customer Name,Customer Email,Customer Phone,Order Date,Order Status,Subtotal (inc tax),Subtotal (ex tax),Tax Total,Shipping Cost (inc tax),Shipping Cost (ex tax),Ship Method,Handling Cost (inc tax),Handling Cost (ex tax),Order Total (inc tax),Order Total (ex tax),Payment Method,Total Quantity,Total Shipped,Date Shipped,Order Currency Code,Exchange Rate,Order Notes,Customer Message,Billing First Name,Billing Last Name,Billing Street 1,Billing Suburb,Billing State,Billing Zip,Billing Country,Billing Email,Product Details,Store Credit Redeemed,Gift Certificate Amount Redeemed,Coupon Details,Refund Amount"
    rows = []
    for o in ORDERS:
        u, gross, gone = o.user, o.sum("gross"), o.cancelled
        tax = round(gross * 0.08, 2)
        status = (["Cancelled", "Refunded"] if gone else ["Shipped", "Completed"])[o.id % 2]
        details = "|".join(
            f"Product ID: {x.item.id}, Product Qty: {x.qty}, Product SKU: {x.item.sku}, "
            f"Product Name: {x.item.title}, Product Weight: 1.0000, Product Variation Details: , "
            f"Product Unit Price: {x.price:.2f}, Product Total Price: {x.gross:.2f}"
            for x in o.lines
        )
        rows.append([
            o.id, u.id, u.name, u.email, u.phone, f"{o.time:%d/%m/%Y}", status, f2(gross + tax),
            f2(gross), f2(tax), f2(SHIPPING), f2(SHIPPING), "Flat Rate", "0.00", "0.00",
            f2(gross + tax + SHIPPING), f2(gross + SHIPPING), "Credit Card", o.sum("qty"),
            0 if gone else o.sum("qty"), "" if gone else f"{o.time + timedelta(2):%d/%m/%Y}",
            "USD", "1.0000000000", "", "", u.first, u.last, u.street, u.city, "Ohio", u.zip,
            "United States", u.email, details, "0.00", "0.00", "",
            f2((gross + tax + SHIPPING) * (status == "Refunded")),
        ])  # fmt: skip
    return write_csv(folder / "orders-2025-02-28.csv", header, rows), expect(revenue="gross")


@layout
def odoo(folder):
    """Odoo, sales orders with their lines (an order's cells on its first line). From memory."""
    header = "Order Reference,Order Date,Customer,Salesperson,Company,Total,Status,Order Lines/Product,Order Lines/Quantity,Order Lines/Unit Price,Order Lines/Discount (%),Order Lines/Subtotal"
    rows = []
    for o in reversed(ORDERS):
        order = [
            f"S{o.id:05}", o.time.replace(tzinfo=None), o.user.name,
            ["Noor Hale", "Sam Reed"][o.id % 2], "Mill Lane", round(o.total - SHIPPING, 2),
            "Cancelled" if o.cancelled else "Sales Order",
        ]  # fmt: skip
        rows += [[
            *(blank(7) if x.n else order), f"[{x.item.sku}] {x.item.title}", x.qty, x.price,
            100 * o.off, x.net,
        ] for x in o.lines]  # fmt: skip
    path = write_xlsx(folder / "Sales Order (sale.order).xlsx", "Sheet1", header, rows)
    return path, expect(revenue="net")


@layout
def sumup_france(folder):
    """SumUp France, sales report (no customer, so each transaction is a user). From memory."""
    header = "Date,Type,Réf. transaction,Moyen de paiement,Quantité,Description,Catégorie,SKU,Devise,Prix avant réduction,Réduction,Prix (TTC),Prix (HT),TVA,Taux de TVA,Compte"
    months = "- janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc.".split()
    rows = [[
        f"{x.time.day} {months[x.time.month]} {x.time:%Y %H:%M}", "Vente",
        f"T{code(x.order.id, n=9).upper()}", ["Visa - Débit", "Espèces"][x.order.id % 2], x.qty,
        x.item.title, x.item.category, "", "EUR",
        *(f2(m).replace(".", ",") for m in (x.gross, x.discount, x.net, x.net, 0)), "",
        "boutique@example.com",
    ] for x in SOLD]  # fmt: skip
    path = write_csv(folder / "rapport-ventes-2024-02-01_2025-02-28.csv", header, rows)
    return path, expect(revenue="net", users=len(SOLD_ORDERS))


@layout
def posthog(folder):
    """PostHog, events exported as CSV (bare page views name no item). From memory."""
    header = "*.uuid,*.event,*.properties.$browser,*.properties.$current_url,*.properties.$lib,*.properties.$session_id,*.properties.price,*.properties.product_id,*.properties.product_name,*.timestamp,*.team_id,*.distinct_id,*.elements_chain,*.created_at"

    def event(name, x, after, item=True):
        time = f"{x.time + timedelta(seconds=after):%Y-%m-%d %H:%M:%S}.{x.id % 1000:03}000+00:00"
        return [
            guid(name, x.id), name, "Chrome", f"https://example.com/{x.item.sku.lower() * item}",
            "web", guid(x.order.id), *([x.price, x.item.sku, x.item.title] if item else blank(3)),
            time, 48213, guid(x.user.id), "", time,
        ]  # fmt: skip

    rows = [event("$pageview", x, -60, item=False) for x in LINES if not x.n]
    rows += [event("product_viewed", x, 30 * x.n) for x in LINES]
    rows += [event("product_added_to_cart", x, 30 * x.n + 15) for x in SOLD]
    rows.sort(key=lambda row: row[9], reverse=True)
    return write_csv(folder / "export-2025-02-28-091502.csv", header, rows), expect(LINES + SOLD)


@layout
def matomo(folder):
    """Matomo, the visits log as JSON (a visit holds its order, the order its items). From memory."""
    visits = [{
        "idSite": 1, "idVisit": o.id + 4000, "visitIp": "192.0.0.0",
        "visitorId": code(o.user.id, n=16), "fingerprint": code("print", o.id, n=16),
        "actionDetails": [{
            "type": "ecommerceOrder", "orderId": str(o.id), "revenue": o.sum("gross") + SHIPPING,
            "revenueSubTotal": o.sum("gross"), "revenueTax": 0, "revenueShipping": SHIPPING,
            "revenueDiscount": 0, "items": o.sum("qty"), "timestamp": o.lines[0].unix,
            "serverTimePretty": f"{o.time:%b} {o.time.day}, {o.time:%Y %H:%M:%S}",
            "itemDetails": [{
                "itemSKU": x.item.sku, "itemName": x.item.title, "itemCategory": x.item.category,
                "price": x.price, "quantity": x.qty, "categories": [x.item.category],
            } for x in o.lines],
            "title": "Ecommerce order",
        }],
        "goalConversions": 0, "siteCurrency": "EUR", "serverDate": f"{o.time:%Y-%m-%d}",
        "visitServerHour": str(o.time.hour), "lastActionTimestamp": o.lines[0].unix,
        "lastActionDateTime": f"{o.time:%Y-%m-%d %H:%M:%S}", "siteName": "Mill Lane",
        "firstActionTimestamp": o.lines[0].unix, "userId": None, "visitorType": "returning",
        "visitEcommerceStatus": "ordered", "visitDuration": 1, "referrerType": "direct",
        "deviceType": "Desktop", "browserName": "Firefox", "city": o.user.city,
    } for o in reversed(SOLD_ORDERS)]  # fmt: skip
    path = folder / "Live.getLastVisitsDetails.json"
    path.write_text(json.dumps(visits))
    return path, expect(revenue="gross")


@layout
def fuzzy_factory(folder):
    """Maven Analytics, Toy Store E-Commerce (joined; refunds have a table). Partly confirmed."""

    def at(x, days=0):
        return f"{x.time + timedelta(days):%Y-%m-%d %H:%M:%S}"

    number = {p: n for n, p in enumerate(PRODUCTS, 1)}
    header = "order_item_id,created_at,order_id,product_id,is_primary_item,price_usd,cogs_usd"
    rows = [
        [x.id, at(x), x.order.id, number[x.item], int(not x.n), f2(x.price), f2(x.price * 0.4)]
        for x in LINES
    ]
    write_csv(folder / "order_items.csv", header, rows)
    header = "order_id,created_at,website_session_id,user_id,primary_product_id,items_purchased,price_usd,cogs_usd"
    rows = [[
        o.id, at(o), o.id * 20, o.user.id, number[o.lines[0].item], len(o.lines),
        f2(o.sum("price")), f2(o.sum("price") * 0.4),
    ] for o in ORDERS]  # fmt: skip
    write_csv(folder / "orders.csv", header, rows)
    header = "order_item_refund_id,created_at,order_item_id,order_id,refund_amount_usd"
    back = [x for x in LINES if x.cancelled]
    rows = [[n, at(x, 9), x.id, x.order.id, f2(x.price)] for n, x in enumerate(back, 1)]
    write_csv(folder / "order_item_refunds.csv", header, rows)
    rows = [[number[p], "2023-11-06 08:00:00", f"The {p.title}"] for p in PRODUCTS]
    write_csv(folder / "products.csv", "product_id,created_at,product_name", rows)
    header = "website_session_id,created_at,user_id,is_repeat_session,utm_source,utm_campaign,utm_content,device_type,http_referer"
    sessions = [[
        o.id * 20 + k, at(o), 2000 + o.id * 3 + k if k else o.user.id, 0, "gsearch", "nonbrand",
        "g_ad_1", ["desktop", "mobile"][o.id % 2], "https://search.example.com",
    ] for o in ORDERS for k in range(3)]  # fmt: skip
    write_csv(folder / "website_sessions.csv", header, sessions)
    views = [(s, url) for s in sessions for url in ("/home", "/products", "/cart")[: 3 - s[0] % 20]]
    rows = [[n, s[1], s[0], url] for n, (s, url) in enumerate(views, 1)]
    header = "website_pageview_id,created_at,website_session_id,pageview_url"
    write_csv(folder / "website_pageviews.csv", header, rows)
    return folder, expect(revenue="price")


@layout
def netflix_prize(folder):
    """The Netflix Prize, on Kaggle (no header; a film's number heads its ratings). From memory."""
    lines = []
    for n, p in enumerate(PRODUCTS, 1):
        lines.append(f"{n}:")
        lines += [f"{x.user.id * 2903},{x.rating},{x.time:%Y-%m-%d}" for x in LATEST if x.item is p]
    path = folder / "combined_data_1.txt"
    path.write_text("\n".join(lines) + "\n")
    return path, expect(LATEST, ratings=span())


@layout
def grupo_bimbo(folder):
    """Grupo Bimbo Inventory Demand, on Kaggle (Spanish; a week's number is no date). Confirmed."""
    header = "Semana,Agencia_ID,Canal_ID,Ruta_SAK,Cliente_ID,Producto_ID,Venta_uni_hoy,Venta_hoy,Dev_uni_proxima,Dev_proxima,Demanda_uni_equil"
    rows = [[
        3 + (x.order.id - 1001) * 7 // 80, 1110 + x.user.id % 4, 1 + x.user.id % 2,
        3300 + x.user.id % 8, 15000 + x.user.id, x.item.id, x.qty, x.gross, 0, 0.0, x.qty,
    ] for x in LATEST]  # fmt: skip
    path = write_csv(folder / "train.csv", header, sorted(rows))
    return path, undated(expect(LATEST, revenue="gross"))


@layout
def bank_transactions(folder):
    """Bank Customer Segmentation, on Kaggle (names no item; day first, unpadded). Confirmed."""
    header = "TransactionID,CustomerID,CustomerDOB,CustGender,CustLocation,CustAccountBalance,TransactionDate,TransactionTime,TransactionAmount (INR)"
    rows = [[
        f"T{n}", f"C{o.user.id * 9973}",
        f"{1 + o.user.id % 28}/{1 + o.user.id % 12}/{70 + o.user.id % 28}", "MF"[o.user.id % 2],
        o.user.city.upper(), round(o.user.id * 83.17 + n * 11, 2),
        f"{o.time.day}/{o.time.month}/{o.time:%y}", f"{o.time:%H%M%S}", f"{10 * o.sum('net'):g}",
    ] for n, o in enumerate(SOLD_ORDERS, 1)]  # fmt: skip
    path = write_csv(folder / "bank_transactions.csv", header, rows)
    return path, expect(revenue="net", scale=10, events=len(rows), items=0)


@layout
def dataco(folder):
    """DataCo Smart Supply Chain (Latin-1; every e-mail is masked alike). Confirmed."""
    header = "Type,Days for shipping (real),Days for shipment (scheduled),Benefit per order,Sales per customer,Delivery Status,Late_delivery_risk,Category Id,Category Name,Customer City,Customer Country,Customer Email,Customer Fname,Customer Id,Customer Lname,Customer Password,Customer Segment,Customer State,Customer Street,Customer Zipcode,Department Id,Department Name,Latitude,Longitude,Market,Order City,Order Country,Order Customer Id,order date (DateOrders),Order Id,Order Item Cardprod Id,Order Item Discount,Order Item Discount Rate,Order Item Id,Order Item Product Price,Order Item Profit Ratio,Order Item Quantity,Sales,Order Item Total,Order Profit Per Order,Order Region,Order State,Order Status,Order Zipcode,Product Card Id,Product Category Id,Product Description,Product Image,Product Name,Product Price,Product Status,shipping date (DateOrders),Shipping Mode"
    rows = []
    for x in sorted(LINES, key=lambda x: x.item.id):
        o, u, p, days = x.order, x.user, x.item, 2 + x.order.id % 5
        states = ["CANCELED", "SUSPECTED_FRAUD"] if x.cancelled else ["COMPLETE", "CLOSED"]
        delivery = ["Advance shipping", "Shipping on time", "Late delivery"][
            (days > 3) + (days > 4)
        ]
        shelf, gain = 17 + PRODUCTS.index(p) // 5, round(x.net * 0.25, 2)
        rows.append([
            "TRANSFER" if x.cancelled else ["DEBIT", "CASH"][o.id % 2], days, 4, gain, x.net,
            "Shipping canceled" if x.cancelled else delivery, int(days > 4 and not x.cancelled),
            shelf, p.category, u.city, "EE. UU.", "XXXXXXXXX", u.first, u.id, u.last, "XXXXXXXXX",
            "Consumer", "OH", u.street, u.zip, 4, "Outdoors", 39 + u.id / 1000, -83.1, "LATAM",
            "León", "México", u.id, f"{mdy(x.time)} {x.time:%H:%M}", o.id, p.id, x.discount, o.off,
            x.id, x.price, 0.25, x.qty, x.gross, x.net, gain, "Central America", "Guanajuato",
            states[o.id % 2], "", p.id, shelf, "", f"http://images.example.com/{p.sku}", p.title,
            x.price, 0, f"{mdy(x.time + timedelta(days))} {x.time:%H:%M}", "Standard Class",
        ])  # fmt: skip
    path = write_csv(folder / "DataCoSupplyChainDataset.csv", header, rows, encoding="latin-1")
    return path, expect(revenue="net")


@layout
def electronics_sales(folder):
    """Sales Product Data, on Kaggle (the header recurs, some rows are empty). Confirmed.

    There is no customer; each order goes to an address of its own, as nearly all do there.
    """
    header = "Order ID,Product,Quantity Ordered,Price Each,Order Date,Purchase Address"
    rows = []
    for x in SOLD:
        rows += [blank(6)] * (x.id % 41 == 0) + [header.split(",")] * (x.id % 67 == 0)
        rows.append([
            175000 + x.order.id, x.item.title, x.qty, f"{x.price:g}", f"{x.time:%m/%d/%y %H:%M}",
            f"{x.order.id - 900} Mill St, {x.user.city}, OH {x.user.zip}",
        ])  # fmt: skip
    path = write_csv(folder / "all_data.csv", header, rows)
    return path, expect(revenue="gross", users=len(SOLD_ORDERS))


@layout
def open_ecommerce(folder):
    """Open e-commerce 1.0, MIT's crowdsourced purchases (a respondent is a user). Confirmed."""
    header = "Order Date,Purchase Price Per Unit,Quantity,Shipping Address State,Title,ASIN/ISBN (Product Code),Category,Survey ResponseID"
    rows = [[
        f"{x.time:%Y-%m-%d}", x.price, float(x.qty), ["OH", "NJ", "TX"][x.user.id % 3] * (x.id % 19 > 0),
        x.item.title * (x.item is not PRODUCTS[6]), f"B0{code(x.item.id, n=8).upper()}",
        x.item.category.upper() * (x.item is not PRODUCTS[6]), f"R_{code(x.user.id, n=15)}",
    ] for x in sorted(SOLD, key=lambda x: code(x.user.id))]  # fmt: skip
    return write_csv(folder / "amazon-purchases.csv", header, rows), expect(revenue="gross")


@layout
def coffee_shop(folder):
    """Maven Analytics, Coffee Shop Sales (no customer; every row has its own id). Confirmed."""
    header = "transaction_id,transaction_date,transaction_time,transaction_qty,store_id,store_location,product_id,unit_price,product_category,product_type,product_detail"
    rows = [[
        n, x.time.date(), x.time.time(), x.qty, *[(3, "Ashby"), (5, "Clayton")][x.order.id % 2],
        22 + PRODUCTS.index(x.item), x.price, x.item.category, f"{x.item.category} blend",
        x.item.title,
    ] for n, x in enumerate(SOLD, 1)]  # fmt: skip
    path = write_xlsx(folder / "Coffee Shop Sales.xlsx", "Transactions", header, rows)
    return path, expect(revenue="gross", users=len(SOLD))


@layout
def yambda(folder):
    """Yandex Yambda, listens (Parquet; times count from the log's start, so no date). Confirmed."""
    schema = {
        "uid": pl.UInt32, "timestamp": pl.UInt32, "item_id": pl.UInt32, "is_organic": pl.UInt8,
        "played_ratio_pct": pl.UInt16, "track_length_seconds": pl.UInt32,
    }  # fmt: skip
    rows = [[
        x.user.id * 100, (x.unix - LINES[0].unix + 200 * x.n) // 5 * 5, x.item.id * 1201,
        x.order.id % 2, min(100, 45 + 14 * x.rating - x.id % 7), 150 + x.item.id % 20 * 5,
    ] for x in SOLD]  # fmt: skip
    path = folder / "listens.parquet"
    pl.DataFrame(sorted(rows), schema, orient="row").write_parquet(path)
    return path, undated(expect())
