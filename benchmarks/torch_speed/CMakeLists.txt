cmake_minimum_required(VERSION 3.24)
project(work CXX)

find_package(Torch REQUIRED)

add_executable(work work.cpp)
target_link_libraries(work PRIVATE torch)
install(TARGETS work DESTINATION bin)
install(FILES ${TORCH_DLLS} DESTINATION bin)
