# Holds the disks named by its arguments open, as a VM's process does, and does unbuffered, synchronous I/O on them.
# Requests, one a line: `write DISK BLOCK TEXT` and `read DISK BLOCKS`. An error ends the process.
use strict;
use warnings;
use Fcntl qw(O_RDWR O_RDONLY O_SYNC O_DIRECT);

my $BLOCK = 4096;
my $CHUNK = 256 * $BLOCK;
my $EMPTY = "\0" x $BLOCK;
$| = 1;

my $mode = shift eq 'read-only' ? O_RDONLY : O_RDWR | O_SYNC;
my @disks = map { sysopen(my $disk, $_, $mode | O_DIRECT) or die "cannot open $_: $!\n"; $disk } @ARGV;

# Unbuffered I/O needs memory that starts on a block boundary.
my $buffer = '';
vec($buffer, $CHUNK + 2 * $BLOCK, 8) = 0;
my $start = -unpack('J', pack('p', $buffer)) % $BLOCK;

sub write_block {
  my ($disk, $block, $text) = @_;
  vec($buffer, $start + $BLOCK, 8) = 0;
  substr($buffer, $start, $BLOCK, pack("a$BLOCK", $text));
  sysseek($disk, $block * $BLOCK, 0) and syswrite($disk, $buffer, $BLOCK, $start) or die "write: $!\n";
  return '';
}

# Lists each block that is not empty: a write by its text, and anything else by a checksum.
sub read_blocks {
  my ($disk, $count) = @_;
  my ($block, $list) = (0, '');
  sysseek($disk, 0, 0) or die "seek: $!\n";
  while ($block < $count) {
    my $bytes = sysread($disk, $buffer, $CHUNK, $start) // die "read: $!\n" or last;
    for (my $at = 0; $at < $bytes && $block < $count; $at += $BLOCK, $block++) {
      my $data = substr($buffer, $start + $at, $BLOCK);
      next if $data eq $EMPTY;
      $list .= "\t$block " . ($data =~ /^(write [ -~]+)\0/ ? $1 : unpack('%32N*', $data));
    }
  }
  return $list;
}

print "open\n";
while (my $request = <STDIN>) {
  chomp $request;
  my ($verb, $disk, @fields) = split / /, $request, 4;
  print 'done', ($verb eq 'write' ? \&write_block : \&read_blocks)->($disks[$disk], @fields), "\n";
}
