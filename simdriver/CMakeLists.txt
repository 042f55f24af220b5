# One library serves as both libnvidia-ml.so.1 and libcuda.so.1.
add_library(simdriver SHARED checkpoint_calls.cpp cuda.cpp kernel.cpp ledger.cpp mig.cpp nvml.cpp
  nvml_events.cpp nvml_mig.cpp restore_thread.cpp session.cpp work.cpp)
target_compile_options(simdriver PRIVATE -fvisibility=hidden)
# It is preloaded into programs that bring their own libstdc++, so it hides a private one.
target_link_options(simdriver PRIVATE -static-libstdc++ -static-libgcc
  "-Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(simdriver PROPERTIES SUFFIX ".so.1" UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
tranche_helper(simdriver nvidia-ml sim/lib)

add_executable(sim_nvidia_smi nvidia_smi.cpp)
target_link_libraries(sim_nvidia_smi PRIVATE simdriver os)
tranche_helper(sim_nvidia_smi nvidia-smi sim/bin)

add_executable(sim_gpu_fill gpu_fill.cpp)
target_link_libraries(sim_gpu_fill PRIVATE cuda_driver)
tranche_helper(sim_gpu_fill gpu-fill sim/bin)
add_executable(sim_gpu_work gpu_work.cpp)
target_link_libraries(sim_gpu_work PRIVATE cuda_driver)
tranche_helper(sim_gpu_work gpu-work sim/bin)

# An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH, which may name a real driver.
foreach(program sim_nvidia_smi sim_gpu_fill sim_gpu_work)
  target_link_options(${program} PRIVATE -Wl,--disable-new-dtags)
  set_target_properties(${program} PROPERTIES
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../lib")
endforeach()
