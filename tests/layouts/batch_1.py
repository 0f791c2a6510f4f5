"""Sixteen real layouts with invented rows: each takes a folder and returns (path, expected)."""

from datetime import timedelta, timezone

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
def amazon_seller(folder):
    """Amazon Seller Central, flat-file order report (item-price is the whole line's)."""
    header = "order-id\torder-item-id\tpurchase-date\tpayments-date\tbuyer-email\tbuyer-name\tbuyer-phone-number\tsku\tproduct-name\tquantity-purchased\tcurrency\titem-price\titem-tax\tshipping-price\tshipping-tax\tship-service-level\trecipient-name\tship-address-1\tship-address-2\tship-address-3\tship-city\tship-state\tship-postal-code\tship-country\tship-phone-number\titem-promotion-discount\titem-promotion-id\tship-promotion-discount\tship-promotion-id\tdelivery-start-date\tdelivery-end-date\tdelivery-time-zone\tdelivery-Instructions\tsales-channel"
    rows = []
    for x in SOLD:
        u, time = x.user, x.time.astimezone(timezone(timedelta(hours=-8))).isoformat()
        rows.append([
            f"113-{x.order.id * 4099}-{x.order.id * 7919}", 40 * 10**12 + x.id, time, time,
            f"{code(u.id, n=15)}@marketplace.example.com", u.name, u.phone, x.item.sku,
            x.item.title, x.qty, "USD", f2(x.gross), f2(x.tax), f2(0 if x.n else SHIPPING), "0.00",
            "Standard", u.name, u.street, "", "", u.city, "OR", u.zip, "US", u.phone,
            f2(0 - x.discount), "TENOFF" if x.discount else "", "0.00", *blank(5), "Amazon.com",
        ])  # fmt: skip
    return write_tsv(folder / "48213076554020123.txt", header, rows), expect(revenue="net")


@layout
def squarespace(folder):
    """Squarespace Commerce, orders export (an order's own cells are on its first line only)."""
    header = "Order ID,Email,Financial Status,Paid at,Fulfillment Status,Fulfilled at,Currency,Subtotal,Shipping,Taxes,Amount Refunded,Total,Discount Code,Discount Amount,Shipping Method,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Lineitem variant,Lineitem requires shipping,Lineitem taxable,Lineitem fulfillment status,Billing Name,Billing Address1,Billing Address2,Billing City,Billing Zip,Billing Province,Billing Country,Billing Phone,Shipping Name,Shipping Address1,Shipping Address2,Shipping City,Shipping Zip,Shipping Province,Shipping Country,Shipping Phone,Cancelled at,Private Notes,Payment Method,Payment Reference"
    rows = []
    for x in LINES:
        o, u, gone = x.order, x.user, x.cancelled
        time = f"{x.time - timedelta(hours=5):%Y-%m-%d %H:%M:%S} -0500"
        state = "cancelled" if gone else "fulfilled"
        address = [u.name, u.street, "", u.city, u.zip, "NY", "United States", u.phone]
        left = [
            u.email, "REFUNDED" if gone else "PAID", time, state, "" if gone else time, "USD",
            f2(o.sum("gross")), f2(SHIPPING), f2(o.sum("tax")), f2(o.total * gone), f2(o.total),
            "TENOFF" if o.off else "", f2(o.sum("discount")), "Flat rate", time,
        ]  # fmt: skip
        right = [*address, *address, time if gone else "", "", "Stripe", f"ch_{code(o.id, n=24)}"]
        rows.append([
            f"{o.id:05}", *(blank(15) if x.n else left), x.qty, x.item.title, f2(x.price),
            f"SQ{x.item.id:07}", "", "true", "true", state, *(blank(20) if x.n else right),
        ])  # fmt: skip
    return write_csv(folder / "orders.csv", header, rows), expect(revenue="net")


@layout
def loyverse(folder):
    """Loyverse POS, "Receipts by item" export."""
    header = "Date,Receipt number,Receipt type,Category,SKU,Item,Variant,Modifiers applied,Quantity,Gross sales,Discounts,Net sales,Cost of goods,Gross profit,Taxes,Dining option,POS,Store,Cashier name,Customer name,Customer contacts,Comment,Status"
    rows = [[
        f"{x.time:%d/%m/%Y %H:%M}", f"1-{x.order.id}", "Sale", x.item.category, 10000 + x.item.id,
        x.item.title, "", "", f"{x.qty:.3f}", f2(x.gross), f2(x.discount), f2(x.net),
        f2(x.gross / 2), f2(x.net - x.gross / 2), f2(x.tax), "", "POS 1", "Mill Lane",
        ["Owner", "Noor"][x.order.id % 2], x.user.name, x.user.email, "",
        "Cancelled" if x.cancelled else "Closed",
    ] for x in reversed(LINES)]  # fmt: skip
    path = folder / "receipts-by-item-2024-02-01-2025-02-28.csv"
    return write_csv(path, header, rows, encoding="utf-8-sig"), expect(revenue="net")


@layout
def xero(folder):
    """Xero, sales invoices export (Discount is a percentage, Total the whole invoice's)."""
    header = "ContactName,EmailAddress,POAddressLine1,POAddressLine2,POAddressLine3,POAddressLine4,POCity,PORegion,POPostalCode,POCountry,SAAddressLine1,SAAddressLine2,SAAddressLine3,SAAddressLine4,SACity,SARegion,SAPostalCode,SACountry,InvoiceNumber,Reference,InvoiceDate,DueDate,PlannedDate,Total,TaxTotal,InvoiceAmountPaid,InvoiceAmountDue,InventoryItemCode,Description,Quantity,UnitAmount,Discount,LineAmount,AccountCode,TaxType,TaxAmount,TrackingName1,TrackingOption1,TrackingName2,TrackingOption2,Currency,Type,Sent,Status"
    rows = []
    for x in LINES:
        o, u, total = x.order, x.user, x.order.total - SHIPPING
        status = "Voided" if x.cancelled else "Awaiting Payment" if o.id > 1075 else "Paid"
        money = [total, o.sum("tax"), total * (status == "Paid"), total * ("Await" in status)]
        rows.append([
            u.name, u.email, u.street, *blank(3), u.city, "", u.zip, *blank(9), f"INV-{o.id}", "",
            f"{x.time:%d/%m/%Y}", f"{x.time + timedelta(30):%d/%m/%Y}", "",
            *(f"{m:.4f}" for m in money), x.item.sku, x.item.title, f"{x.qty:.4f}",
            f"{x.price:.4f}", f2(o.off * 100) if o.off else "", f"{x.net:.4f}", 200,
            "Tax on Sales", f"{x.tax:.4f}", *blank(4), "NZD", "Sales invoice", "Sent", status,
        ])  # fmt: skip
    path = folder / "SalesInvoices_Mill Lane Ltd_2025-Feb-28.09.15.02.csv"
    return write_csv(path, header, rows), expect(revenue="net")


@layout
def stripe(folder):
    """Stripe Dashboard, payments export (names no item)."""
    header = "id,Created date (UTC),Amount,Amount Refunded,Currency,Captured,Converted Amount,Converted Amount Refunded,Converted Currency,Decline Reason,Description,Fee,Refunded date (UTC),Statement Descriptor,Status,Seller Message,Taxes On Fee,Card ID,Customer ID,Customer Description,Customer Email"
    rows = []
    for o in reversed(ORDERS):
        status = ["Refunded", "Failed"][o.id % 2] if o.cancelled else "Paid"
        net, back, failed = o.sum("net"), status == "Refunded", status == "Failed"
        money = [f2(net), f2(net * back), "usd"]
        rows.append([
            f"ch_{code(o.id, n=24)}", f"{o.time:%Y-%m-%d %H:%M:%S}", *money,
            str(not failed).lower(), *money, "insufficient_funds" * failed, f"Order {o.id}",
            f2(0 if failed else 0.3 + net * 0.029),
            f"{o.time + timedelta(2):%Y-%m-%d %H:%M:%S}" * back, "MILL LANE", status,
            "Declined." if failed else "Payment complete.", "0.00",
            f"pm_{code('card', o.user.id, n=24)}", f"cus_{code(o.user.id, n=14)}", o.user.name,
            o.user.email,
        ])  # fmt: skip
    path = write_csv(folder / "unified_payments.csv", header, rows)
    return path, expect(revenue="net", events=len(SOLD_ORDERS), items=0)


@layout
def shopee_indonesia(folder):
    """Shopee Seller Centre Indonesia, orders export (rupiah as text, a dot for thousands)."""
    header = "No. Pesanan,Status Pesanan,Alasan Pembatalan,Status Pembatalan/ Pengembalian,No. Resi,Opsi Pengiriman,Antar ke counter/ pick-up,Pesanan Harus Dikirimkan Sebelum (Menghindari keterlambatan),Waktu Pengiriman Diatur,Waktu Pesanan Dibuat,Waktu Pembayaran Dilakukan,Metode Pembayaran,SKU Induk,Nama Produk,Nomor Referensi SKU,Nama Variasi,Harga Awal,Harga Setelah Diskon,Jumlah,Returned quantity,Total Harga Produk,Total Diskon,Diskon Dari Penjual,Diskon Dari Shopee,Berat Produk,Jumlah Produk di Pesan,Total Berat,Ongkos Kirim Dibayar oleh Pembeli,Total Pembayaran,Catatan dari Pembeli,Catatan,Username (Pembeli),Nama Penerima,No. Telepon,Alamat Pengiriman,Kota/Kabupaten,Provinsi"

    def rp(amount):
        return f"{round(amount * 10000):,}".replace(",", ".")

    rows = []
    for x in LINES:
        o, u, gone = x.order, x.user, x.cancelled
        made, sent, due = (f"{x.time + timedelta(d, 7 * 3600):%Y-%m-%d %H:%M}" for d in range(3))
        rows.append([
            f"{x.time:%y%m%d}{code(o.id, n=8).upper()}", "Batal" if gone else "Selesai",
            "Dibatalkan oleh Pembeli" * gone, "", "" if gone else f"SPXID0{o.id * 40009}",
            "Reguler (Cashless)-SPX Standard", "Pick-up", due, "" if gone else sent, made,
            "-" if gone else made, "ShopeePay", "", x.item.title, x.item.sku, "", rp(x.price),
            rp(x.net / x.qty), str(x.qty), "0", rp(x.net), rp(x.discount), rp(x.discount), "0",
            f"{200 * x.qty} gr", str(o.sum("qty")), f"{200 * o.sum('qty')} gr", rp(SHIPPING),
            rp(0 if gone else o.sum("net") + SHIPPING), "", "", u.login,
            f"{u.name[0]}***{u.name[-1]}", f"******{u.phone[-2:]}", u.street, "KOTA BOGOR",
            "JAWA BARAT",
        ])  # fmt: skip
    path = write_xlsx(folder / "Order.all.20240201_20250228.xlsx", "orders", header, rows)
    return path, expect(revenue="net", scale=10000)


@layout
def tiendanube(folder):
    """Tiendanube, sales export in Spanish (Latin-1; later lines keep only number and email)."""
    header = "Número de orden;Email;Fecha;Estado de la orden;Estado del pago;Estado del envío;Moneda;Subtotal de productos;Descuento;Costo de envío;Total;Nombre del comprador;DNI / CUIT;Teléfono;Nombre para el envío;Teléfono para el envío;Dirección;Número;Piso;Localidad;Ciudad;Código postal;Provincia o estado;País;Medio de envío;Medio de pago;Cupón de descuento;Notas del comprador;Notas del vendedor;Fecha de pago;Fecha de envío;Nombre del producto;Precio del producto;Cantidad del producto;SKU;Canal"
    rows = []
    for x in LINES:
        o, u, day = x.order, x.user, "" if x.cancelled else f"{x.time:%d/%m/%Y}"
        states = ["Cancelada", "Pendiente", "No está empaquetado"]
        money = [o.sum("gross"), o.sum("discount"), SHIPPING, o.sum("net") + SHIPPING]
        order = [
            f"{x.time - timedelta(hours=3):%d/%m/%Y %H:%M:%S}",
            *(states if x.cancelled else ["Abierta", "Recibido", "Enviado"]), "ARS",
            *(f2(m * 1000) for m in money), u.name, 30000000 + u.id, u.phone, u.name, u.phone,
            "Calle del Molino", u.id, "", "", u.city, u.zip[:4], "Córdoba", "Argentina",
            "Envío a domicilio", "Mercado Pago", "DIEZ" if o.off else "", "", "", day, day,
        ]  # fmt: skip
        rows.append([
            o.id, u.email, *(blank(29) if x.n else order), x.item.title, f2(x.price * 1000),
            x.qty, x.item.sku, "" if x.n else "Móvil",
        ])  # fmt: skip
    path = write_csv(folder / "ventas.csv", header, rows, ";", "latin-1", lineterminator="\r\n")
    return path, expect(revenue="net", scale=1000)


@layout
def chinook(folder):
    """Chinook sample database, one CSV a table."""
    header = "InvoiceLineId,InvoiceId,TrackId,UnitPrice,Quantity"
    rows = [[x.id, x.order.id, x.item.id, f2(x.price), x.qty] for x in SOLD]
    write_csv(folder / "InvoiceLine.csv", header, rows)
    header = "InvoiceId,CustomerId,InvoiceDate,BillingAddress,BillingCity,BillingState,BillingCountry,BillingPostalCode,Total"
    rows = [[
        o.id, o.user.id, f"{o.time:%Y-%m-%d} 00:00:00", o.user.street, o.user.city, "", "Canada",
        o.user.zip, f2(o.sum("gross")),
    ] for o in SOLD_ORDERS]  # fmt: skip
    write_csv(folder / "Invoice.csv", header, rows)
    header = "CustomerId,FirstName,LastName,Company,Address,City,State,Country,PostalCode,Phone,Fax,Email,SupportRepId"
    rows = [
        [u.id, u.first, u.last, "", u.street, u.city, "", "Canada", u.zip, u.phone, "", u.email, 3]
        for u in CUSTOMERS
    ]
    write_csv(folder / "Customer.csv", header, rows)
    header = "TrackId,Name,AlbumId,MediaTypeId,GenreId,Composer,Milliseconds,Bytes,UnitPrice"
    rows = [
        [p.id, p.title, 1 + p.id % 3, 1, 1 + p.id % 2, "", p.id * 41, p.id * 1301, f2(p.price)]
        for p in PRODUCTS
    ]
    write_csv(folder / "Track.csv", header, rows)
    albums = [[n, f"Volume {n}", 1] for n in (1, 2, 3)]
    write_csv(folder / "Album.csv", "AlbumId,Title,ArtistId", albums)
    write_csv(folder / "Genre.csv", "GenreId,Name", [[1, "Folk"], [2, "Ambient"]])
    write_csv(folder / "PlaylistTrack.csv", "PlaylistId,TrackId", [[1, p.id] for p in PRODUCTS])
    return folder, expect(revenue="gross")


@layout
def mixpanel(folder):
    """Mixpanel, raw event export (views and purchases are events; sign-ups name no item)."""

    def event(name, x, before, **own):
        return {"event": name, "properties": {
            "time": x.unix - before, "distinct_id": guid(x.user.id), "$browser": "Firefox",
            "$city": x.user.city, "$insert_id": guid(name, x.id), "mp_country_code": "US",
            "mp_lib": "web", "mp_processing_time_ms": x.unix * 1000 + 1250, **own,
        }}  # fmt: skip

    records = [event("Signup", x, 900) for x in {x.user: x for x in reversed(LINES)}.values()]
    records += [event("Product Viewed", x, 300 - x.n, Item=x.item.title) for x in LINES]
    records += [event("Purchase", x, 0, Item=x.item.title, Amount=x.net) for x in SOLD]
    records.sort(key=lambda record: record["properties"]["time"])
    path = write_jsonl(folder / "export.jsonl", records)
    return path, expect(LINES + SOLD) | {"revenue": expect(revenue="net")["revenue"]}


@layout
def foursquare(folder):
    """Foursquare NYC check-ins of Yang et al., TSMC 2014 (no header; Latin-1)."""
    kinds = {"Kitchen": "Café", "Garden": "Park", "Study": "Bookstore"}
    rows = [[
        x.user.id, code(x.item.id, n=24), code(x.item.category, n=24), kinds[x.item.category],
        40.2 + x.item.id / 9973, -73.4 - x.item.id / 9001, -240 if 3 < x.time.month < 11 else -300,
        f"{x.time + timedelta(minutes=20 * x.n):%a %b %d %H:%M:%S +0000 %Y}",
    ] for x in SOLD]  # fmt: skip
    return write_tsv(folder / "dataset_TSMC2014_NYC.txt", None, rows, encoding="latin-1"), expect()


@layout
def mind(folder):
    """Microsoft News Dataset, behaviors.tsv (no header; events are the impressions marked -1)."""
    rows = []
    for n, o in enumerate(SOLD_ORDERS, 1):
        clicked = {x.item for x in o.lines}
        shown = [p for i, p in enumerate(PRODUCTS) if p in clicked or (i + n) % 3 == 0]
        rows.append([
            n, f"U{o.user.id}", f"{mdy(o.time)} {hour12(o.time)}:{o.time:%M:%S %p}",
            " ".join(f"N{900 + (o.user.id + k) % 9}" for k in range(o.user.id % 4)),  # undated
            " ".join(f"N{p.id}-{int(p in clicked)}" for p in shown),
        ])  # fmt: skip
    return write_tsv(folder / "behaviors.tsv", None, rows), expect()


@layout
def rees46(folder):
    """REES46, eCommerce behavior data from a multi-category store (only purchases are revenue)."""
    header = "event_time,event_type,product_id,category_id,category_code,brand,price,user_id,user_session"
    rows = [[
        f"{x.time + timedelta(seconds=60 * step + x.n):%Y-%m-%d %H:%M:%S} UTC", kind, x.item.id,
        2053 * 10**15 + int(code(x.item.category, n=8), 16), f"home.{x.item.category.lower()}",
        "millco" if x.item.id % 3 else "", f2(x.price), 512000000 + x.user.id, guid(x.order.id),
    ] for x in LINES for step, kind in enumerate(["view", "cart", "purchase"][: 3 - x.cancelled])
    ]  # fmt: skip
    path = write_csv(folder / "2019-Oct.csv", header, sorted(rows))
    return path, expect(LINES, events=len(rows)) | {"revenue": sum(x.price for x in SOLD)}


@layout
def beeradvocate(folder):
    """BeerAdvocate reviews (five scores, of which review_overall is the rating)."""
    header = "brewery_id,brewery_name,review_time,review_overall,review_aroma,review_appearance,review_profilename,beer_style,review_palate,review_taste,beer_name,beer_abv,beer_beerid"
    rows = [[
        80 + x.item.id % 4, f"Mill No. {1 + x.item.id % 4} Brewing", x.unix, x.rating,
        2 + x.id % 5 / 2, 2.5 + x.id % 4 / 2, x.user.login, f"{x.item.category} Ale",
        2 + x.id % 3, 1.5 + x.id % 7 / 2, x.item.title, 4 + x.item.id % 9 / 2, x.item.id,
    ] for x in sorted(SOLD, key=lambda x: x.item.id)]  # fmt: skip
    return write_csv(folder / "beer_reviews.csv", header, rows), expect(LATEST, ratings=span())


@layout
def kuairand(folder):
    """KuaiRand-Pure, Kuaishou's video log (a row whose is_click is 0 was only shown)."""
    header = "user_id,video_id,date,hourmin,time_ms,is_click,is_like,is_follow,is_comment,is_forward,is_hate,long_view,play_time_ms,duration_ms,profile_stay_time,comment_stay_time,is_profile_enter,is_rand,tab"
    clicks = [x for x in SOLD if x.rating > 3]
    rows = [[
        x.user.id, x.item.id, f"{x.time:%Y%m%d}", (x.time.hour + 8) * 100, x.unix * 1000 + x.n,
        int(x in clicks), int(x in clicks and x.id % 5 == 0), 0, 0, 0, 0,
        int(x in clicks and x.qty > 1), x.qty * (9100 if x in clicks else 450) + x.id % 97,
        x.item.id * 11, 0, 0, 0, 0, 1,
    ] for x in LINES]  # fmt: skip
    return write_csv(folder / "log_standard_4_08_to_4_21_pure.csv", header, rows), expect(clicks)


@layout
def french_bakery(folder):
    """French bakery daily sales, on Kaggle (no customer, so each ticket is a user)."""
    header = ",date,time,ticket_number,article,Quantity,unit_price"
    rows = [[
        x.id - LINES[0].id, f"{x.time:%Y-%m-%d}", f"{x.time:%H:%M}", f"{149000 + x.order.id}.0",
        x.item.title.upper(), f"{x.qty}.0", f"{x.price:.2f} €".replace(".", ","),
    ] for x in SOLD]  # fmt: skip
    path = write_csv(folder / "Bakery sales.csv", header, rows)
    return path, expect(revenue="gross", users=len(SOLD_ORDERS))


@layout
def renttherunway(folder):
    """RentTheRunway clothing fit data of Misra, Wan and McAuley (ratings are text, 2 to 10)."""
    records = [{
        "fit": ["fit", "small", "large"][x.id % 3], "user_id": str(x.user.id), "bust size": "36b",
        "item_id": str(x.item.id), **({"weight": "140lbs"} if x.user.id % 5 else {}),
        "rating": str(2 * x.rating), "rented for": ["wedding", "party", "work"][x.order.id % 3],
        "review_text": f"Wore it for {x.qty} days.", "body type": "athletic",
        "review_summary": "As pictured", "category": ["dress", "gown"][x.item.id % 2],
        "height": f"5' {x.user.id % 11}\"", "size": 4 * x.qty, "age": str(22 + x.user.id % 30),
        "review_date": f"{x.time:%B} {x.time.day}, {x.time.year}",
    } for x in SOLD]  # fmt: skip
    path = write_jsonl(folder / "renttherunway_final_data.json", records)
    return path, expect(LATEST, ratings=span(scale=2))
