# What a user writes, and no more.
cmake_minimum_required(VERSION 3.24)
project(smoke CXX)
find_package(Torch REQUIRED)
add_executable(checks checks.cpp)
target_link_libraries(checks PRIVATE torch)

if(TARGET torch_cuda)
  add_executable(kernel kernel.cu)
  target_link_libraries(kernel PRIVATE torch)
endif()
