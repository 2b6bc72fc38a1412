cmake_minimum_required(VERSION 3.24)
project(fit CXX)

find_package(Torch REQUIRED)

add_executable(fit fit.cpp)
target_link_libraries(fit PRIVATE torch)
install(TARGETS fit DESTINATION bin)
install(FILES ${TORCH_DLLS} DESTINATION bin) # none for a static wheel
