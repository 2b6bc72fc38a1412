cmake_minimum_required(VERSION 3.21)
project(smoke CXX)

find_package(fbgemm QUIET) # torch's wheel has only the DLL; test_library.py tells the two apart
if(fbgemm_FOUND)
  add_executable(multiply multiply.cpp)
  target_link_libraries(multiply PRIVATE fbgemm::fbgemm)
endif()
