add_executable(port main.cpp)
target_link_libraries(port PRIVATE os)
tranche_helper(port tranche-port)
