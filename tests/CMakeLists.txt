# Without the tests' packages, the product alone still builds.
find_package(GTest CONFIG QUIET)
find_library(RAPIDCHECK_LIBRARY rapidcheck)
if(NOT TARGET GTest::gmock OR NOT RAPIDCHECK_LIBRARY)
  return()
endif()

# Tests are many and short-lived, so they are quicker to run than to optimise.
add_compile_options(-O0 -U_FORTIFY_SOURCE)

add_library(fake_driver OBJECT guard/fake_driver.cpp)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${sources} guard/guard_test.cpp)
target_link_libraries(unit_tests PRIVATE platform_kube platform_local api_outscale simulate guard_core fake_driver
  GTest::gmock GTest::gtest_main "${RAPIDCHECK_LIBRARY}")
tranche_embed(unit_tests signed_requests "${CMAKE_CURRENT_SOURCE_DIR}/unit/api/signed_requests.json")

tranche_precompile(test_headers <gmock/gmock.h> <rapidcheck.h> <nlohmann/json.hpp>)
target_link_libraries(test_headers PRIVATE GTest::gmock)
tranche_batch(unit_tests test_headers 64)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS simulation/*.cpp)
add_executable(simulation ${sources})
target_compile_options(simulation PRIVATE -O1)
set_target_properties(simulation PROPERTIES UNITY_BUILD ON)
target_link_libraries(simulation PRIVATE platform_kube platform_local)

add_subdirectory(fuzz)

add_executable(replay guard/replay.cpp)
target_link_libraries(replay PRIVATE core fake_driver ${CMAKE_DL_LIBS})
target_link_options(replay PRIVATE -Wl,--export-dynamic-symbol=syscall)

file(GLOB nvidia_headers "${PROJECT_SOURCE_DIR}/build/tools/targets/*/include")
if(nvidia_headers)
  add_executable(check_declarations declarations/check.cpp)
  target_include_directories(check_declarations SYSTEM PRIVATE ${nvidia_headers})
endif()
