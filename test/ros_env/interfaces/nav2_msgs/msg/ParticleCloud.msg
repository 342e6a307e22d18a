std_msgs/Header header
Particle[] particles
