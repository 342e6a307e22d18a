"""What the Gazebo worlds need beside Gazebo: scenery, a pilot, and the sensors it lacks."""
