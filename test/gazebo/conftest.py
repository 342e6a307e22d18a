"""These take minutes and need Gazebo, so only `make test-gazebo` collects them."""

import os

collect_ignore_glob = [] if "SMC_GAZEBO" in os.environ else ["*"]
