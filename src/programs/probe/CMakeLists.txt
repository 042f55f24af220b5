add_library(cuda_driver STATIC cuda_driver.cpp)
target_link_libraries(cuda_driver PUBLIC os)

add_executable(probe main.cpp)
target_link_libraries(probe PRIVATE cuda_driver)
tranche_helper(probe tranche-probe)
