add_executable(pause checkpoint.cpp holds.cpp main.cpp step.cpp)
target_link_libraries(pause PRIVATE runtime)
tranche_helper(pause tranche-pause)
