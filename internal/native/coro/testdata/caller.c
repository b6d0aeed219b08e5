// A C program that calls testdata/program, built as a library.
void Report(void);

int main(void) { Report(); }
