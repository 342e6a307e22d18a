# Builds any one of the packages in this folder, once ../build_interfaces has staged it.
cmake_minimum_required(VERSION 3.21)
cmake_path(GET CMAKE_SOURCE_DIR FILENAME name)
project(${name})

set(dependencies geometry_msgs nav_msgs rcl_interfaces)
foreach(package ament_cmake rosidl_default_generators ${dependencies})
  find_package(${package} REQUIRED)
endforeach()

# The wheels export include paths that do not exist.
get_directory_property(targets IMPORTED_TARGETS)
list(FILTER targets INCLUDE REGEX "_generator_py$")
set_property(TARGET ${targets} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")

file(GLOB files RELATIVE ${CMAKE_SOURCE_DIR} msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${name} ${files} DEPENDENCIES ${dependencies})
ament_package()
