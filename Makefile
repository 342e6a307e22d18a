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

.PHONY: demo test test-gazebo lint benchmark clean

demo: .venv/.ready
	.venv/bin/smc demo

# Without PYTHONPATH, pip cannot mistake the packages of a sourced ROS for this environment's.
.venv/.ready: setup.py
	rm -f $@
	$(PYTHON) -m venv --clear .venv
	env -u PYTHONPATH .venv/bin/python -m pip install --quiet --disable-pip-version-check -e .
	touch $@

# The live tests mostly wait, so the others run beside them.
test:
	$(RUN) python -m pytest -p xdist -n 2 --dist loadgroup $(PYTEST_ARGS)

test-gazebo:
	test/gazebo/run python -m pytest -s test/gazebo $(PYTEST_ARGS)

lint:
	$(RUN) sh -c 'ruff check . && ruff format --check . && python -m mypy && lint-imports'

benchmark:
	$(RUN) python -m benchmarks $(ARGS)

clean:
	rm -rf .venv .ros_env build dist install log play_log *.egg-info .*_cache .hypothesis
	find . -name __pycache__ -prune -exec rm -rf {} +
