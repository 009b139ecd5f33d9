# Runs at installation, and mends the links of the installed manual that lead into the source tree. A link to
# an example then leads to the installed one, and any other becomes its text and the file's path.
get_filename_component(manual "${CMAKE_INSTALL_PREFIX}/share/doc/rehome" ABSOLUTE)
set(manual "$ENV{DESTDIR}${manual}")

# `top` is the path from the page to the top of the source tree.
function(rehome_relink page top)
  file(READ "${page}" text)
  string(REPLACE "](${top}sdk/examples/" "](${top}../../rehome/examples/" text "${text}")
  string(REPLACE "." "\\." top "${top}")
  string(REGEX REPLACE "\\[([^][]+)\\]\\(${top}((core|plugins|sdk|tests|\\.ci)/[^)]*)\\)" "\\1 (source: `\\2`)"
         text "${text}")
  file(WRITE "${page}" "${text}")
endfunction()

rehome_relink("${manual}/README.md" "")
file(GLOB pages "${manual}/docs/*.md")
foreach(page IN LISTS pages)
  rehome_relink("${page}" "../")
endforeach()
