# Adds the journal and dead letters to Fluent Bit's engine. Included by FluentBit.cmake.

function(flb_output_split_add_store)
  set(dir "${FLB_OUTPUT_SPLIT_ROOT}/fluent-bit/store")
  flb_output_split_add_sources("${dir}/attempt.c" "${dir}/backlog.c" "${dir}/shutdown.c"
    "${dir}/store.c" "${dir}/traces.c")

  flb_output_split_redirect(flb_engine.c
    flb_router_io_set=flb_split_router_io_set
    flb_storage_quarantine_chunk=flb_split_quarantine_chunk
    flb_storage_destroy=flb_split_storage_destroy
    flb_sched_request_create=flb_split_sched_request_create
    flb_task_running_count=flb_split_task_running_count
    flb_storage_chunk_count=flb_split_storage_chunk_count)
  flb_output_split_redirect(flb_engine_dispatch.c flb_task_create=flb_split_task_create)

  flb_output_split_redirect(flb_input_chunk.c
    cio_chunk_close=flb_split_chunk_close
    flb_mp_validate_metric_chunk=flb_split_validate_metric_chunk)
  set(backlog flb-plugin-in_storage_backlog)
  if(TARGET ${backlog})
    target_compile_definitions(${backlog} PRIVATE
      cio_chunk_close=flb_split_chunk_close
      flb_input_chunk_map=flb_split_input_chunk_map)
    flb_output_split_require_hooks(${backlog} "" flb_split_chunk_close flb_split_input_chunk_map)
  endif()

  foreach(file flb_output.c flb_output_thread.c)
    set_property(SOURCE "${PROJECT_SOURCE_DIR}/src/${file}" TARGET_DIRECTORY fluent-bit-static
      APPEND PROPERTY COMPILE_OPTIONS "-include${dir}/processors.h")
    flb_output_split_require_hooks(fluent-bit-static ${file} flb_split_is_processed)
  endforeach()

  flb_output_split_cargo_program(flb-output-split-command PACKAGE flb-dead-letters)
  install(PROGRAMS "$<TARGET_FILE:flb-output-split-command>" DESTINATION "${FLB_INSTALL_BINDIR}"
    COMPONENT binary)
endfunction()
