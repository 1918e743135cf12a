"""An author's folder: the files that docs/writing-tools.md shows, and a settings module with an app."""

import re

from chatapp.folders import ROOT

PAGE = (ROOT / "docs/writing-tools.md").read_text()
FILES = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.S))
FILES |= {
    "mysite/tooltrail_settings.py": """\
from pathlib import Path

from chatapp.settings import *

INSTALLED_APPS += ["shop"]
DATABASES["shop"] = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": Path(__file__).parents[1] / "shop.sqlite3",
    "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 20},  # Or parallel writes fail as "locked".
}
DATABASE_ROUTERS = ["mysite.routers.ShopRouter"]
""",
    "mysite/routers.py": """\
class ShopRouter:
    def db_for_read(self, model, **hints):
        return "shop" if model._meta.app_label == "shop" else None

    db_for_write = db_for_read
""",
    "shop/models.py": """\
from django.db import models


class Product(models.Model):
    name = models.CharField(max_length=100, unique=True)
    sold = models.IntegerField(default=0)
""",
    "shop/tools.py": """\
from django.db import transaction

from shop.models import Product
from tools import tool


@tool
def sell(name: str) -> int:
    "Record the sale of a product. It returns how many have been sold."
    with transaction.atomic(using="shop"):
        product, _ = Product.objects.select_for_update().get_or_create(name=name)
        product.sold += 1
        product.save()
    return product.sold


@tool(read_only=True)
async def count_products() -> int:
    "Count the products."
    return await Product.objects.acount()
""",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
