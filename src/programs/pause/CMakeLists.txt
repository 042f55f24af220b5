add_executable(pause checkpoint.cpp holds.cpp main.cpp move.cpp step.cpp watchdog.cpp)
target_link_libraries(pause PRIVATE platform_local)
tranche_batch(pause standard_headers 40)
tranche_helper(pause tranche-pause)
