"""Operations on files of records. The command line and HTTP are adapters over them."""
