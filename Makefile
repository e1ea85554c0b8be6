PYTHON ?= python3
SCENARIO ?= preinstalled
PLAYBOOK ?= site

BUILD := $(CURDIR)/.build
BOOTSTRAP := $(PYTHON) scripts/bootstrap.py
VENV := .build/venv/bin
LAB := PYTHONPATH=tests $(VENV)/python -m lab

export PATH := $(BUILD)/venv/bin:$(BUILD)/helm/bin:$(BUILD)/kubernetes/bin:$(PATH):/usr/sbin:/sbin
export ANSIBLE_COLLECTIONS_PATH := $(BUILD)/collections
export LC_ALL := C.UTF-8
# ansible-core 2.19, the newest for Python 3.11, trips this warning of the cryptography library at every start.
export PYTHONWARNINGS := ignore:DSA is deprecated

.PHONY: help run demo check test test-files test-lab test-debian test-rollouts test-ecosystem test-faults bench lab-up lab-shell lab-down dist clean controller-tools dev-tools lab-tools

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-15s %s\n", $$1, $$2 }' Makefile

run: ## Run site on real hosts: INVENTORY=hosts.yml [PLAYBOOK=plan] [ARGS='--check']
	@test -e "$(INVENTORY)" || { echo "Name an inventory that exists: make run INVENTORY=hosts.yml" >&2; exit 2; }
	@$(BOOTSTRAP) controller
	$(VENV)/ansible-playbook -i "$(INVENTORY)" gpuready.nvidia.$(PLAYBOOK) $(ARGS)

demo: lab-tools ## Boot a GPU node and a CPU node, run site, and tear down (root)
	@ANSIBLE_DISPLAY_SKIPPED_HOSTS=false $(LAB) run preinstalled ansible-playbook gpuready.nvidia.site

check: dev-tools ## Linters, types and unit tests
	$(VENV)/ruff check
	$(VENV)/ruff format --check --quiet
	$(VENV)/mypy
	$(VENV)/ansible-lint --offline
	$(VENV)/pytest tests/unit

test: lab-tools ## What CI runs: check, the tests on the lab, and the molecule scenarios (root)
	$(MAKE) --jobs=2 test-files test-lab

test-files: check
	$(VENV)/pytest tests/configs

test-lab:
	$(VENV)/pytest -m "not slow" tests/integration
	$(LAB) run preinstalled molecule test --scenario-name default
	$(LAB) run no-cluster molecule test --scenario-name roles

test-debian: lab-tools ## Build Debian 12's and 13's real NVIDIA drivers in the lab; slow, and not in CI (root)
	$(VENV)/pytest --capture=no tests/slow/test_debian_packages.py

test-rollouts: lab-tools ## Killed rollouts, changes of owner, and each package manager; slow, and not in CI (root)
	$(VENV)/pytest tests/integration/test_upgrade.py tests/slow --ignore=tests/slow/test_debian_packages.py

test-ecosystem: lab-tools ## ansible-core 2.16 and the newest, Python 3.9, sanity and Galaxy's importer; not in CI (root)
	@$(BOOTSTRAP) versions
	$(VENV)/pytest tests/ecosystem

test-faults: lab-tools ## Interrupt site at random moments, and run it again: [ARGS='SEED...']; not in CI (root)
	PYTHONPATH=tests $(VENV)/python -m faults $(ARGS)

bench: lab-tools ## Measure reruns and a large cluster: [ARGS='hosts --size 16'] (root)
	PYTHONPATH=$(BUILD)/collections:$(CURDIR)/tests $(VENV)/python -m benchmarks $(ARGS)

lab-up: lab-tools ## Boot the lab and leave it up: [SCENARIO=preinstalled] (root)
	@$(LAB) up $(SCENARIO)

lab-shell: ## Open a shell on the lab's controller (root)
	@$(LAB) exec bash --norc

lab-down: ## Stop the lab (root)
	@test ! -e $(VENV)/python || $(LAB) down

dist: controller-tools ## Build the collection's tarball in .build/dist
	$(VENV)/ansible-galaxy collection build --force --output-path .build/dist

clean: lab-down ## Remove all that these targets installed under .build
	rm -rf .build

controller-tools:
	@$(BOOTSTRAP) controller

dev-tools:
	@$(BOOTSTRAP) controller dev

lab-tools:
	@$(BOOTSTRAP) controller dev lab
