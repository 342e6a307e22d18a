rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data:
    written_by_smc_localization: 'true'
  duration:
    nanoseconds: 2000000000
  files:
  - duration:
      nanoseconds: 2000000000
    message_count: 3
    path: bag.mcap
    starting_time:
      nanoseconds_since_epoch: 1000000000
  message_count: 3
  relative_file_paths:
  - bag.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 1000000000
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 3
    topic_metadata:
      name: /scan
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/LaserScan
      type_description_hash: 
        RIHS01_64c191398013af96509d518dac71d5164f9382553fce5c1f8cca5be7924bd828
  version: 8
