add_executable(init account.cpp command.cpp hosted.cpp instance.cpp main.cpp output.cpp
  streams.cpp supervise.cpp)
target_link_libraries(init PRIVATE launch)
tranche_batch(init standard_headers 40)
# Static, so that it starts fast and nothing in /etc/ld.so.preload is loaded into it.
target_link_options(init PRIVATE -static)
tranche_helper(init tranche-init)

add_library(powerless_root SHARED powerless_root.cpp)
tranche_helper(powerless_root tranche-powerless-root)
