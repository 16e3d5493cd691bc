# The conformance suite that every GPU back end runs, and its main. It needs no test framework.
add_library(device_suite OBJECT callers_test.cpp device.cpp faults_test.cpp numbers_test.cpp
                                random_test.cpp ../support/drawer.cpp ../support/tensor.cpp)
target_include_directories(device_suite PUBLIC ..)
target_compile_options(device_suite PUBLIC -O1)
target_link_libraries(device_suite PUBLIC tilemul_internals)
