cmake_minimum_required(VERSION 3.24)
project(slope CXX)

find_package(Python REQUIRED COMPONENTS Development.Module)
find_package(Torch REQUIRED)

python_add_library(_slope MODULE slope.cpp WITH_SOABI)
target_link_libraries(_slope PRIVATE torch)
install(TARGETS _slope DESTINATION slope)
