add_executable(port main.cpp)
target_link_libraries(port PRIVATE model os)
tranche_helper(port tranche-port)
