# Each target installs what it needs: Python packages into .venv, and any missing Vulkan tools into .tools.

PYTHON ?= python3
RUN := scripts/with-tools
PYTEST := $(RUN) pytest -n auto --dist worksteal
CONFORMANCE ?= ../shared/conformance
TOOLS := .venv/installed-tools

.PHONY: demo test lint test-drivers test-gpu-compilers test-browser conformance bench clean
.NOTPARALLEL:

demo: .venv/installed-base $(TOOLS)
	@$(RUN) python examples/demo.py

test: lint $(TOOLS)
	$(PYTEST) $(ARGS)

lint: .venv/installed-dev
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports

# The tests that use a device: with staging forced, and on Debian's lavapipe and SwiftShader.
test-drivers: .venv/installed-dev $(TOOLS) .tools/debian/unpacked
	SHADERIR_STAGING=1 $(PYTEST) -m device $(ARGS)
	scripts/with-driver lavapipe $(PYTEST) -m device --skip-unsupported $(ARGS)
	scripts/with-driver swiftshader $(PYTEST) -m device --skip-unsupported $(ARGS)

# Our kernels through the compilers of eight GPUs, which need no hardware. ARGS may name some of them.
test-gpu-compilers: .venv/installed-dev $(TOOLS) .tools/gpu-drivers/unpacked
	$(RUN) python -m tests.gpu_compilers $(ARGS)

# The explorer page in Chromium. Set CHROMIUM to the path of another Chrome.
test-browser: .venv/installed-browser $(TOOLS)
	scripts/install-browser
	$(RUN) pytest tests/browser $(ARGS)

conformance: .venv/installed-base $(TOOLS)
	@test -f $(CONFORMANCE)/check.py || { echo "Set CONFORMANCE to the folder of the conformance cases."; exit 1; }
	$(RUN) python $(CONFORMANCE)/check.py $(ARGS)

bench: .venv/installed-bench $(TOOLS)
	$(RUN) python benchmarks/matmul.py
	$(RUN) python benchmarks/sweep.py
	$(RUN) python benchmarks/scaling.py
	$(RUN) python benchmarks/overheads.py

clean:
	rm -rf .venv .tools .mypy_cache .pytest_cache .ruff_cache .import_linter_cache .hypothesis

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/installed-base: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-dev .venv/installed-browser .venv/installed-bench: .venv/installed-%: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@ .venv/installed-base

$(TOOLS): scripts/install-tools | .venv/installed-base
	$(RUN) scripts/install-tools
	@touch $@

.tools/debian/unpacked: scripts/unpack-drivers | $(TOOLS)
	scripts/unpack-drivers $(@D)
	@touch $@

.tools/gpu-drivers/unpacked: scripts/unpack-gpu-drivers | $(TOOLS)
	scripts/unpack-gpu-drivers $(@D)
	@touch $@
