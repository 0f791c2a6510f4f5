"""The usual names of each column, without case or spacing.

Each column has tiers, the surest first. Two columns in the same tier are two possible readings.
"""

_TIERS = {
    "user": (
        "user userid uid customerid custid clientid visitorid reviewerid memberid accountid buyerid"
        " shopperid customerno customernumber customercode",
        "email customeremail useremail emailaddress buyeremail billingemail",
        "customer client visitor reviewer member buyer shopper username customername",
    ),
    "item": (
        "item itemid iid productid sku stockcode asin isbn movieid bookid articleid trackid songid"
        " gameid itemcode productcode itemsku productsku variantsku articlenumber",
        "product movie book article track song game artistid",
        "productname itemname title producttitle artist itemno itemnumber",
    ),
    "rating": ("rating ratings stars starrating userrating reviewrating", "score overall"),
    "timestamp": (
        "timestamp",
        "datetime ts eventtime eventtimestamp createdat orderdate orderdatetime orderedat"
        " invoicedate purchasedate purchasedat transactiondate"
        " ratedat saledate",
        "date eventdate reviewdate created",
        "time when day ordertime purchasetime transactiontime",
    ),
    "event": (
        "event eventtype eventname action actiontype behavior behaviour behaviortype"
        " interactiontype",
    ),
    "order": (
        "order orderid orderno ordernumber invoice invoiceno invoiceid invoicenumber",
        "transactionid basketid receiptid",
    ),
    "session": ("session sessionid visitid usersession",),
    "quantity": ("quantity qty units",),
    "price": ("unitprice itemprice priceeach", "price productprice"),
    "weight": ("weight", "count plays playcount"),
    "title": (
        "title",
        "productname itemname producttitle movietitle booktitle",
        "product",
        "description",
    ),
    "category": (
        "category productcategory categoryname itemcategory",
        "categorycode",
        "categoryid catid",
    ),
    "brand": ("brand", "brandid"),
    "seller": ("seller vendor", "sellerid merchantid"),
    "country": ("country",),
}
NAMES = {column: [tier.split() for tier in tiers] for column, tiers in _TIERS.items()}
TIME_OF_DAY_NAMES = (
    "time",
    "ordertime",
    "purchasetime",
    "transactiontime",
)  # may go with a column of days
KNOWN_NAMES = {name for tiers in NAMES.values() for tier in tiers for name in tier}
