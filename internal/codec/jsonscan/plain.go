package jsonscan

// stop is where plainMembers has left off.
type stop uint8

const (
	atKey       stop = iota // before a member that has no node yet
	atValue                 // before the value of the last node, which has its key
	afterObject             // behind the closing brace
)

// plainMembers scans an object's members from i on while they are the usual ones: texts without
// escapes and positive integers, with at most a space after a colon or a comma. It makes no call,
// and so runs in registers. All else is left to its caller: other values, errors, and growing the nodes.
func (s *Scanner) plainMembers(i int) (int, stop) {
	data := s.data
	for count := len(s.nodes); count < cap(s.nodes) && at(data, i) == '"'; count++ {
		keyEnd := skipPlain(data, i+1)
		if keyEnd < 0 || keyEnd > len(data)-4 { // the first test spares the compiler its own
			break
		}
		following := (*[4]byte)(data[keyEnd : keyEnd+4])
		start, first := keyEnd+2, following[2]
		if first == ' ' {
			start, first = start+1, following[3]
		}
		if following[0] != '"' || following[1] != ':' || first <= ' ' {
			break
		}
		s.nodes = s.nodes[:count+1]
		n := &s.nodes[count]
		n.keyStart, n.keyEnd, n.keyMarks = int32(i+1), int32(keyEnd), 0

		end := start + 1
		switch {
		case first == '"':
			end = skipPlain(data, end) + 1
			if at(data, end-1) != '"' {
				return start, atValue
			}
			n.kind = String
		case first >= '1' && first <= '9':
			for isDigit(at(data, end)) {
				end++
			}
			n.kind = Int
		default:
			n.marks = 0 // an array or object gathers its marks there
			return start, atValue
		}
		n.start, n.end, n.next, n.marks = int32(start), int32(end), int32(count+1), 0

		switch at(data, end) {
		case ',':
			i = end + 1
			if at(data, i) == ' ' {
				i++
			}
		case '}':
			return end + 1, afterObject
		default:
			return start, atValue
		}
	}
	return i, atKey
}
