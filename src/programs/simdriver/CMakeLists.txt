# One library serves as both libnvidia-ml.so.1 and libcuda.so.1.
add_library(simdriver SHARED checkpoint_calls.cpp cuda.cpp kernel.cpp ledger.cpp mig.cpp nvml.cpp
  nvml_events.cpp nvml_mig.cpp nvml_tools.cpp restore_thread.cpp session.cpp work.cpp)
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

# Like NVIDIA's programs, they bring no path to the library and need no libstdc++.
foreach(program sim_nvidia_smi sim_gpu_fill sim_gpu_work)
  # mold would keep a reference to glibc 2.36 from a part of libstdc++ that is not used.
  target_link_options(${program} PRIVATE -static-libstdc++ -static-libgcc -fuse-ld=bfd)
  set_target_properties(${program} PROPERTIES SKIP_BUILD_RPATH ON)
endforeach()
