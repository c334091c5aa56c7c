example: main.c
	$(CC) $(CFLAGS) main.c $$(pkg-config --cflags --libs poolc) $(LDFLAGS) -o $@
