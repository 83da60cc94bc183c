# Each target installs what it lacks: Debian packages with apt, all else into .tools/.

# `dev` builds faster and keeps assertions. Its tree stays out of dist/.
PROFILE ?= release
PREFIX ?= /usr/local
# Names of suites to run, such as ONLY="lint rust"; all by default.
ONLY ?=

export PROFILE PREFIX DESTDIR

.PHONY: dist demo demo-sycl test bench conformance intel-report package install uninstall clean help

dist: ## Build the relocatable tree in dist/
	@scripts/dist.sh

demo: dist ## Run an example through the Level Zero loader
	@scripts/demo.sh

demo-sycl: dist ## Build a SYCL example with DPC++, and run it
	@scripts/sycl-demo.sh

test: ## Lint, then run the quick suites on a dev build
	@PROFILE=dev scripts/dist.sh --with-tests
	@PROFILE=dev scripts/run-suites.sh test $(ONLY)

bench: dist ## Measure speed against other runtimes
	@scripts/run-suites.sh bench $(ONLY)

conformance: dist ## Run the long suites of real clients
	@scripts/run-suites.sh conformance $(ONLY)

intel-report: dist ## Test a real Intel GPU, and write a report to send us
	@tests/suites/intel/report.sh

package: dist ## Build the tarball, the .deb and the wheel in dist/
	@scripts/packaging/package.sh

# Under sudo, a build would leave root's files in the user's checkout.
install: $(if $(and $(SUDO_USER),$(filter 0,$(shell id -u))),,dist) ## Build, and install under PREFIX
	@scripts/packaging/install.sh

uninstall: ## Remove what `make install` put under PREFIX
	@scripts/packaging/uninstall.sh

clean: ## Remove all that was built or fetched
	rm -rf target dist .tools

help: ## List the targets
	@awk -F ':.*## ' '/:.*## / && !/awk/ { printf "%-12s %s\n", $$1, $$2 }' Makefile
