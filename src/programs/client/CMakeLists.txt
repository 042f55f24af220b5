add_executable(tranche_client main.cpp)
target_link_libraries(tranche_client PRIVATE cli)
if(TRANCHE_CLIENT_ONLY)
  set_target_properties(tranche_client PROPERTIES
    OUTPUT_NAME tranche
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
endif()
