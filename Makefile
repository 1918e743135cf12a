# Uses the uv on PATH, or else installs one into .uv/.
UV := $(or $(shell command -v uv),.uv/bin/uv)

.PHONY: run example helpdesk test test-all test-live test-live-locally conformance lint messages bench

# MCP servers often start with uvx. The folder goes last, so that its python and pip hide no others.
# --no-dev leaves alone what `make test` installed, because `uv run` never removes a package.
run: export PATH := $(PATH):$(CURDIR)/.uv/bin
run: $(UV)
	$(UV) run --no-dev tooltrail $(ARGS)

# The blank values outrank a .env file, so that the example stays away from your own database and servers.
example: $(UV)
	TOOLTRAIL_HOME=examples/.data TOOLTRAIL_TOOLS=examples/data_assistant/assistant.py \
	DATABASE_URL= REDIS_URL= DJANGO_SETTINGS_MODULE=chatapp.settings \
	TOOLTRAIL_MCP_CONFIG= TOOLTRAIL_URL= TOOLTRAIL_OIDC_URL= \
	$(UV) run --no-dev tooltrail serve --reload $(ARGS)

# A Django site that mounts Tooltrail.
helpdesk: export DJANGO_SETTINGS_MODULE := helpdesk.settings
helpdesk: $(UV)
	$(UV) run --no-dev examples/helpdesk/manage.py migrate --verbosity 0
	$(UV) run --no-dev examples/helpdesk/manage.py sample_data
	$(UV) run --no-dev examples/helpdesk/manage.py runserver $(ARGS)

# Without bytecode, each of the tests' processes would compile every library again.
test test-all: export PYTHONDONTWRITEBYTECODE :=
test: $(UV)
	$(UV) run pytest -m "not slow" $(ARGS)

test-all: $(UV)
	$(UV) run pytest $(ARGS)

# Needs an API key, and spends a few cents of it.
test-live: $(UV)
	$(UV) run pytest checks --live $(ARGS)

test-live-locally: $(UV)
	$(UV) run pytest checks $(ARGS)

# Needs Linux and Node 22. The suite listens on every interface, so it gets a network with only loopback.
conformance: $(UV)
	$(UV) sync
	npm install --no-audit --no-fund --prefix node_modules/.conformance @modelcontextprotocol/conformance@0.1.16
	unshare -rn sh -c 'ip link set lo up && \
	.venv/bin/python checks/conformance.py node_modules/.conformance/node_modules/.bin/conformance'

# Needs Node, for the JavaScript checks. Running and testing don't.
lint: $(UV)
	$(UV) run ruff check .
	$(UV) run ruff format --check .
	$(UV) run djlint templates chatapp/standalone/templates examples/helpdesk/desk/templates --lint --check
	! grep -rnE '.{121}' templates chatapp/standalone/templates examples/helpdesk/desk/templates
	$(UV) run mypy
	PYTHONPATH=examples/helpdesk $(UV) run mypy --config-file examples/helpdesk/mypy.ini
	$(UV) run lint-imports
	npm install --no-audit --no-fund
	npm run check

bench: $(UV)
	$(UV) run python -m benchmarks $(ARGS)

# Needs gettext. Run it after changing a string, translate what is new, and run it again.
messages: $(UV)
	$(UV) run tooltrail makemessages -l vi --no-location --no-wrap --no-obsolete -i '.*' -i node_modules -i tests -i examples
	$(UV) run tooltrail compilemessages -l vi -i '.*' -i node_modules

.uv/bin/uv:
	python3 -m venv .uv
	.uv/bin/pip install --quiet "uv>=0.14,<1"
