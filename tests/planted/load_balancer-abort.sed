# It counts on 8 bytes after the IP header, where only the ports' 4 were checked.
s/take(&cursor, sizeof(link) + sizeof(outer))/take(\&cursor, sizeof(link) + 2 * sizeof(outer) + 8)/
