"""The files that bags are made of.

rosbags' readers need what a recorder writes last: the index and metadata.yaml. These read from the
front, so a bag whose recorder lost power opens like any other.
"""
