PYTHON ?= python3
SMC_DATA ?= ../shared/data
export PYTHON
override SMC_DATA := $(shell realpath -m -- "$(SMC_DATA)")
export SMC_DATA

# An activated environment may lack the test tools. To use one: make test VIRTUAL_ENV=DIR
ifeq ($(origin VIRTUAL_ENV),environment)
unexport VIRTUAL_ENV
endif

RUN := test/ros_env/run
WORKERS ?= 2
PYTEST = $(RUN) python -m pytest -p xdist -n $(WORKERS) --dist loadgroup

.PHONY: demo install test test-oldest test-kilted test-cpus test-install test-gazebo
.PHONY: parameters picture lint benchmark clean

demo: .venv/.ready
	.venv/bin/smc demo

# Without PYTHONPATH, pip cannot mistake the packages of a sourced ROS for this environment's.
.venv/.ready: setup.py requirements.txt
	rm -f $@
	$(PYTHON) -m venv --clear .venv
	env -u PYTHONPATH .venv/bin/python -m pip install --quiet --disable-pip-version-check -e .
	touch $@

# ROS's extension modules need the major version of numpy that they were compiled against. The
# executables get the interpreter that runs colcon, so nothing has to be activated.
install:
	$(PYTHON) -c 'import rclpy' || { echo "Source ROS 2, and set PYTHON to its Python."; false; }
	$(PYTHON) -m venv --system-site-packages install/venv
	install/venv/bin/python -m pip install --disable-pip-version-check -r requirements.txt \
		"numpy==$$($(PYTHON) -c 'import numpy; print(numpy.__version__[0])').*"
	install/venv/bin/python -m colcon build

# The live tests mostly wait, so the others run beside them.
test:
	$(PYTEST) $(PYTEST_ARGS)

test-oldest: PYTHON = python3.10
test-oldest:
	SMC_OLDEST=1 $(PYTEST) $(PYTEST_ARGS)

test-kilted:
	SMC_WHEELS=kilted $(PYTEST) $(or $(PYTEST_ARGS),test/ros)

# numba's cache keeps the targets apart. Unless emptied, the features would be this processor's.
CPUS ?= x86-64-v3 generic
test-cpus:
	for cpu in $(CPUS); do \
		NUMBA_CPU_NAME=$$cpu NUMBA_CPU_FEATURES= $(PYTEST) \
			$(or $(PYTEST_ARGS),$(addprefix test/,base smc geometry maps models estimators)) || exit; \
	done

test-install:
	test/install/check $(WAYS)

parameters:
	$(RUN) python test/parameter_page.py

test-gazebo:
	test/gazebo/run python -m pytest -s test/gazebo $(PYTEST_ARGS)

# The README's picture is the first of a report.
picture: .venv/.ready
	.venv/bin/smc demo warehouse
	grep -om1 'base64,[^"]*' smc_demo/report.html | cut -d, -f2 | base64 -d >docs/warehouse.png

lint:
	$(RUN) sh -c 'ruff check . && ruff format --check . && python -m mypy && lint-imports'

benchmark:
	$(RUN) python -m benchmarks $(ARGS)

clean:
	rm -rf .venv .ros_env build dist install log play_log *.egg-info .*_cache .hypothesis
	find . -name __pycache__ -prune -exec rm -rf {} +
