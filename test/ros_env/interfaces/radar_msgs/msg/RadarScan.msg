std_msgs/Header header
RadarReturn[] returns
