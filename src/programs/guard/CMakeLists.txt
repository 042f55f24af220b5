add_library(guard_core OBJECT guard.cpp mappings.cpp objects.cpp tally.cpp)
add_library(guard SHARED hook.cpp)
foreach(target guard_core guard)
  # Unoptimised, it would call into libstdc++.
  target_compile_options(${target} PRIVATE -O2 -fno-exceptions -fno-rtti -fvisibility=hidden)
endforeach()
target_link_libraries(guard PRIVATE guard_core)
# It must load beside any program's own libstdc++, or none.
target_link_options(guard PRIVATE -nodefaultlibs -Wl,--no-undefined)
target_link_libraries(guard PRIVATE c gcc)
tranche_helper(guard tranche-guard)
