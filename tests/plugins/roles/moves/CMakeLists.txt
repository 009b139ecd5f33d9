rehome_test(move_roles_test
  LINK rehome_protocol rehome_lib_role SQLite::SQLite3
  LOADS source sealer landing rollback replica archive registry settings store-dir runtime-process)
