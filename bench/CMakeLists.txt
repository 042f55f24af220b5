add_executable(scheduling_pass scheduling_pass.cpp)
target_link_libraries(scheduling_pass PRIVATE scheduler)

add_executable(fill_ledger fill_ledger.cpp)
target_link_libraries(fill_ledger PRIVATE store)
