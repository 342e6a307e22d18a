"""A launch file that starts nothing, to see whether the launcher can read one."""

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([])
