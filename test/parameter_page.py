"""Write docs/parameters.md from the nodes' declarations. `make parameters` runs this."""

from importlib import import_module
from pathlib import Path

from smc_localization.base.parameters import Parameters
from smc_localization.cli.node import NODES
from smc_localization.cli.parameters import table

PAGE = Path(__file__).parents[1] / "docs" / "parameters.md"
INTRODUCTION = """\
# Parameters

<!-- `make parameters` writes this page from the declarations in the source. -->

A node and the command that replays it take the same parameters. The defaults are the `indoor` \
preset; [`car`](../config/car.yaml) and [`drone`](../config/drone.yaml) change a few. The \
localizer also takes [AMCL's names](amcl.md#parameters).

| To set | With `smc` | With ROS 2 |
|---|---|---|
| a preset | `--params car` | the launch argument `preset:=car` |
| a file | `--params mine.yaml` | the launch argument `params_file:=mine.yaml` |
| one value | `-p seed:=3` | `ros2 run smc_localization NODE --ros-args -p seed:=3` |

```yaml
/**:
  ros__parameters:
    seed: 3
```

"""


def group_of(node):
    """Return the widest group of parameters that a node's module names."""
    named = vars(import_module(f"smc_localization.ros.{node}_node")).values()
    groups = [each for each in named if isinstance(each, type) and issubclass(each, Parameters)]
    return max(groups, key=lambda group: len(group.declarations()))


def page():
    contents = ", ".join(f"[`{node}`](#{node})" for node in NODES)
    sections = (f"\n## `{node}`\n\n{table(group_of(node))}\n" for node in NODES)
    return f"{INTRODUCTION}The nodes: {contents}.\n{''.join(sections)}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
