"""Install the package, with pip or with colcon."""

from pathlib import Path

from setuptools import find_packages, setup

NAME = "smc_localization"
# Resolved, because colcon's --symlink-install runs a link to this file.
REQUIREMENTS = Path(__file__).resolve().with_name("requirements.txt").read_text()


def files_in(folder: str) -> list[str]:
    """List the files directly in a folder."""
    return sorted(str(path) for path in Path(folder).glob("*") if path.is_file())


setup(
    name=NAME,
    version="0.1.0",
    description="Localization and mapping with sequential Monte Carlo methods.",
    maintainer="Smclocalization maintainers",
    maintainer_email="maintainers@users.noreply.smclocalization.example",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    # presets is a link to config/, so that the code finds them without the ament index.
    package_data={NAME: ["presets/*.yaml"]},
    include_package_data=False,
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *(
            (f"share/{NAME}/{folder}", files_in(folder))
            for folder in ("launch", "config", "maps", "worlds")
        ),
        (f"lib/{NAME}", files_in("scripts")),
    ],
    entry_points={"console_scripts": [f"smc = {NAME}.cli.main:main"]},
    install_requires=[line for line in REQUIREMENTS.splitlines() if not line.startswith("#")],
    extras_require={
        "dask": ["distributed"],
        "test": [
            "pytest>=7",
            "pytest-xdist>=3.5",
            "hypothesis",
            "evo",
            "ruff",
            "mypy",
            "types-PyYAML",
            "import-linter",
            "distributed",
        ],
    },
    zip_safe=False,
)
