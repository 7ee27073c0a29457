cmake_minimum_required(VERSION 3.20)
project(cmkit_examples LANGUAGES CXX)

find_package(cmkit 1.0 REQUIRED)

foreach(example check_mtu feed_watch ping_pong publish receive ud_echo)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE cmkit::cm)
endforeach()
