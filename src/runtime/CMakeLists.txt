glassine_layer(runtime EXCEPT Standalone LINKS Threads::Threads ${CMAKE_DL_LIBS})
