import os

from django.core.asgi import get_asgi_application

import chatapp.routing

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "helpdesk.settings")
application = chatapp.routing.mount(get_asgi_application())
